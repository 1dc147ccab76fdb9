package explain

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// Hold is something that is set on a class, and that keeps all its Contexts from the admin's changes.
type Hold struct {
	// State is Paused, Suspended or On hold.
	State   string `json:"state"`
	Message string `json:"message"`
}

// Holds reads the class itself, because its status may be a few seconds behind.
func Holds(class *v1alpha1.ControllerClass, now time.Time) (holds []Hold) {
	v := gate.Evaluate(gate.Input{
		Context: &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Name: class.Name}}, Class: class,
	}, now)
	if v.Stop != nil {
		holds = append(holds, Hold{"Paused", v.Stop.Message})
	}
	if v.Suspend != nil {
		holds = append(holds, Hold{"Suspended", v.Suspend.Message})
	}
	if policy.Rollout(class).Hold {
		holds = append(holds, Hold{"On hold",
			"spec.rollout.hold lets no swap begin; an admin ends that with: " + command.LiftHold(class.Name)})
	}
	return holds
}

// SharedObjects says where a class's shared objects come from, what keeps them there, and who else owns some.
// With onlyRemarks, it leaves out that they are those of the released version.
func SharedObjects(class *v1alpha1.ControllerClass, onlyRemarks bool) (lines []string) {
	switch status := class.Status; {
	case status.SharedVersionMessage != "":
		lines = append(lines, status.SharedVersionMessage)
	case status.SharedVersion != "" && !onlyRemarks:
		lines = append(lines, "the shared objects are those of version "+status.SharedVersion)
	}
	for _, borrowed := range class.Status.Borrowed {
		what, owner := borrowed.First+" belongs", "somebody other than Stagger"
		if borrowed.Objects > 1 {
			what = fmt.Sprintf("%s and %d more belong", borrowed.First, borrowed.Objects-1)
		}
		if borrowed.Class != "" {
			owner = "class " + borrowed.Class
		}
		lines = append(lines, what+" to "+owner+", so this class never writes there")
	}
	return lines
}

// Checks says what a new version must pass, and which webhooks could not be tested.
// With onlyRemarks, it gives those webhooks alone.
func Checks(class *v1alpha1.ControllerClass, onlyRemarks bool) (lines []string) {
	if !onlyRemarks {
		lines = append(lines, checksInUse(class))
	}
	for _, webhook := range class.Status.UntestedWebhooks {
		lines = append(lines, "untested: "+webhook)
	}
	return lines
}

func checksInUse(class *v1alpha1.ControllerClass) string {
	var on, off []string
	for _, name := range []v1alpha1.CheckName{
		v1alpha1.CheckStartup, v1alpha1.CheckLeader, v1alpha1.CheckObjects, v1alpha1.CheckRefusals,
		v1alpha1.CheckWebhooks,
	} {
		if word := strings.ToLower(string(name)); policy.CheckIsOn(class, name) {
			on = append(on, word)
		} else {
			off = append(off, word)
		}
	}
	checks := policy.Checks(class)
	if checks.Probe != nil {
		on = append(on, "probe")
	} else {
		off = append(off, "probe")
	}
	if checks.Prometheus != nil {
		on = append(on, "prometheus")
	}
	var parts []string
	if len(on) > 0 {
		parts = append(parts, strings.Join(on, ", "))
	}
	if len(off) > 0 {
		parts = append(parts, "not in use: "+strings.Join(off, ", "))
	}
	return strings.Join(parts, "; ")
}

// Refused says which of the Contexts have a controller that RBAC refuses something. It is empty if none has.
func Refused(contexts []*v1alpha1.Context) string {
	var namespaces []string
	var first string
	for _, c := range contexts {
		if len(c.Status.Refusals) > 0 {
			namespaces = append(namespaces, c.Namespace)
			first = cmp.Or(first, c.Status.Refusals[0].Request)
		}
	}
	if len(namespaces) == 0 {
		return ""
	}
	return "RBAC refuses requests of the controller in " + policy.Few(namespaces) + ", such as " + first
}

// SaidByRollout reports whether a condition's message only repeats why one of the class's rollouts has ended.
func SaidByRollout(class *v1alpha1.ControllerClass, message string) bool {
	return slices.ContainsFunc(class.Status.Rollouts, func(r v1alpha1.RolloutStatus) bool {
		return r.State != v1alpha1.RolloutProgressing && r.Message != "" && strings.Contains(message, r.Message)
	})
}

// Problems gives the messages of the conditions of a class or a window that need a person.
func Problems(conditions []metav1.Condition) (messages []string) {
	for _, c := range conditions {
		stalled := c.Type == v1alpha1.ConditionStalled && c.Status == metav1.ConditionTrue
		sourceFails := c.Type == v1alpha1.ConditionSourceReady && c.Status == metav1.ConditionFalse &&
			c.Reason != v1alpha1.ReasonStarting
		if (stalled || sourceFails) && !slices.Contains(messages, c.Message) {
			messages = append(messages, c.Message)
		}
	}
	return messages
}

// Origin says what a class's versions are and where they come from. It is empty for plain packages
// in the operator's own folder.
func Origin(class *v1alpha1.ControllerClass) string {
	source := class.Spec.Source
	// A URL may hold a password or a token.
	from := ""
	if parsed, err := url.Parse(source.URL); err == nil && source.URL != "" {
		from = " from " + parsed.Scheme + "://" + parsed.Host + parsed.Path
	}
	switch {
	case source.Chart != "":
		return "Helm chart " + source.Chart + from
	case class.Spec.Helm != nil:
		return "Helm chart in the package " + policy.Package(class) + from
	case class.Spec.Kustomize != nil:
		return "kustomize base in the package " + policy.Package(class) + from
	case from != "":
		return "manifests" + from
	}
	return ""
}

// Signers says who signed each stored version, with the versions of one signer together.
func Signers(class *v1alpha1.ControllerClass) (lines []string) {
	var signers []string
	versions := map[string][]string{}
	for _, s := range class.Status.Signatures {
		if versions[s.Signer] == nil {
			signers = append(signers, s.Signer)
		}
		versions[s.Signer] = append(versions[s.Signer], s.Version)
	}
	for _, signer := range signers {
		verdict := " by " + signer
		if signer == "" {
			verdict = " not verified"
		}
		lines = append(lines, policy.Some(versions[signer])+verdict)
	}
	return lines
}
