package notify

import (
	"fmt"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// eventTest is the event of a test message, which every receiver gets.
const eventTest v1alpha1.NotificationEvent = "Test"

func count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// because makes one line of text that others wrote, so that it cannot pass for another line of the message.
func because(texts ...string) (lines []string) {
	for _, text := range texts {
		lines = append(lines, oneLine(conditions.Shorten(text, conditions.MaxMessage)))
	}
	return lines
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text)
}

func (d *decider) rolloutTitle(subject, what string) string {
	change := d.ClassRecord.ChangeWithID(subject)
	if change.Kind.IsScoped() {
		return fmt.Sprintf("The rollout of %s in %s %s", change, d.inClass(), what)
	}
	return fmt.Sprintf("The rollout of %s %s %s", d.Class.Name, change, what)
}

func (d *decider) inClass() string { return "class " + d.Class.Name }

func (d *decider) haltedMessage(subject string) record.Message {
	return record.Message{
		Event:   v1alpha1.NotifyHalted,
		Version: subject,
		Title:   d.rolloutTitle(subject, "has halted"),
		Where:   d.inClass(),
		Why:     because(d.ClassRecord.Halts[subject].Message),
		Command: command.Retry(d.Class.Name, subject),
	}
}

func (d *decider) approvalMessage(rollout v1alpha1.RolloutStatus, wave v1alpha1.WaveStatus) record.Message {
	return record.Message{
		Event:   v1alpha1.NotifyNeedsApproval,
		Version: rollout.Version,
		Channel: rollout.Channel,
		Wave:    wave.Name,
		Count:   int(wave.Total),
		Title:   d.rolloutTitle(rollout.Version, "needs approval"),
		Where:   oneLine(fmt.Sprintf("%s, wave %s with %s", d.inClass(), wave.Name, count(wave.Total, "namespace"))),
		Why:     because("the wave waits for " + wave.WaitingFor),
		Command: oneLine(command.Approve(d.Class.Name, wave.Name, rollout.Version)),
	}
}

func (d *decider) completeMessage(rollout v1alpha1.RolloutStatus) record.Message {
	sum := sumOfWaves(rollout)
	why := fmt.Sprintf("every wave is through, with %d of %s updated", sum.Updated, count(sum.Total, "namespace"))
	if sum.Skipped > 0 {
		why += fmt.Sprintf(", %d failed and %d skipped", sum.Failed, sum.Skipped-sum.Failed)
	}
	return record.Message{
		Event: v1alpha1.NotifyComplete, Version: rollout.Version, Channel: rollout.Channel, Count: int(sum.Updated),
		Title: d.rolloutTitle(rollout.Version, "is complete"),
		Where: d.inClass() + ", channel " + rollout.Channel, Why: because(why), Command: command.Status(d.Class.Name),
	}
}

func (d *decider) settingsMessage(settings string) record.Message {
	return record.Message{
		Event:   v1alpha1.NotifyComplete,
		Version: settings,
		Title:   d.rolloutTitle(settings, "is complete"),
		Where:   d.inClass(),
		Why:     because("the change of values or patches has been through every wave"),
		Command: command.Status(d.Class.Name),
	}
}

func (d *decider) classStalledMessage(stall *metav1.Condition) record.Message {
	return record.Message{
		Event: v1alpha1.NotifyStalled, Reason: stall.Reason, Title: "The class " + d.Class.Name + " is stalled",
		Where: d.inClass(), Why: because(stall.Reason + ": " + stall.Message), Command: command.Status(d.Class.Name),
	}
}

func (d *decider) burstMessage(burst record.Burst) record.Message {
	message := record.Message{Event: burst.Event, Count: len(burst.Members), Namespaces: burst.Namespaces}
	what := "is stalled"
	if burst.Event == v1alpha1.NotifyRolledBack {
		what = "was rolled back"
	}
	message.Title = fmt.Sprintf("The controller %s %s in %s", d.Class.Name, what, count(message.Count, "namespace"))
	message.Where = strings.Join(burst.Namespaces, ", ")
	if more := message.Count - len(burst.Namespaces); more > 0 {
		message.Where += fmt.Sprintf(" and %d more", more)
	}
	for _, cause := range burst.Causes {
		message.Why = append(message.Why, because(cause.Text)...)
	}
	message.Command = command.Status(d.Class.Name) + " -A -o wide"
	if message.Count == 1 {
		message.Command = command.Explain(d.Class.Name, burst.Namespaces[0])
	}
	return message
}

func (d *decider) testMessage(token string) record.Message {
	return record.Message{
		ID:      d.next.Epoch + "-test-" + shortHash(token),
		Time:    d.now,
		Event:   eventTest,
		Class:   d.Class.Name,
		Title:   "This is a test of the notifications of " + d.Class.Name,
		Where:   d.inClass(),
		Why:     because("somebody ran " + command.NotifyTest(d.Class.Name)),
		Command: command.Status(d.Class.Name),
	}
}
