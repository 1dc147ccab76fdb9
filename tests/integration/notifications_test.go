package integration_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/receiver"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// receiverFor starts a receiver whose Secret is called <class>-<name>.
func receiverFor(c *Case, name string) *receiver.Receiver {
	r := receiver.Start()
	c.T.Cleanup(r.Close)
	c.Must(c.Client.Create(c.T.Context(), r.Secret("stagger-system", c.Name+"-"+name)))
	return r
}

// awaitRequests waits for a number of requests with all the words, and gives them.
func awaitRequests(c *Case, r *receiver.Receiver, count int, words ...string) (requests []receiver.Request) {
	c.T.Helper()
	c.Eventually(func() error {
		requests = r.Requests(words...)
		if len(requests) < count {
			return fmt.Errorf("%d requests have %q, among %s", len(requests), words, r.Requests())
		}
		return nil
	})
	return requests
}

// awaitReceiver waits until the class's status has the receiver at an index, with an error that has the words.
func awaitReceiver(c *Case, index int, words string) {
	c.T.Helper()
	c.Eventually(func() error {
		if all := c.AwaitClass().Status.Notifications; len(all) <= index || !strings.Contains(all[index].Error, words) {
			return fmt.Errorf("the receivers are %+v", all)
		}
		return nil
	})
}

func TestReceiversHearOfARolloutOnce(t *testing.T) {
	c := parallel(t, "notify")
	chat, sink := receiverFor(c, "chat"), receiverFor(c, "sink")
	const rollout = `rollout: {waves: [{name: canary, namespaces: ["*-canary"], soak: %s}, ` +
		`{name: prod, namespaces: ["*-prod"], approval: Manual}]}`
	const receivers = `
notifications: [{secretRef: {name: CLASS-chat}, format: Slack}, {secretRef: {name: CLASS-sink}, format: CloudEvents,
  events: [Halted]}]`
	all := fleet(c, "", "canary", "prod")
	c.AwaitClass(Ready, UpToDate, counts(c, 2))
	c.SetClass(fmt.Sprintf(rollout, "1h") + receivers)
	awaitReceiver(c, 1, "")

	c.Release("1.0.0", "1.1.0")
	c.Await(all[0], Runs("1.1.0"))
	annotate(c, c.Pod(all[0]), standin.Crash, `"1"`)
	awaitRequests(c, chat, 1, "version 1.1.0 has halted", "crashed", all[0],
		"kubectl stagger retry --class notify --version 1.1.0")
	awaitRequests(c, sink, 1, "dev.stagger.halted")
	awaitRequests(c, chat, 1, "was rolled back in 1 namespace", "kubectl stagger explain notify -n "+all[0])

	c.SetClass(fmt.Sprintf(rollout, "0s") + receivers)
	c.Release("1.0.0", "1.1.0", "1.2.0")
	awaitRequests(c, chat, 1, "needs approval", "kubectl stagger approve notify --wave prod --version 1.2.0")
	c.Patch(c.Class(), "spec: {rollout: {approved: [{wave: prod, version: 1.2.0}]}}")
	awaitRequests(c, chat, 1, "version 1.2.0 is complete", "2 of 2 namespaces")

	c.SetContext(all[1], `version: "<!channel>"`)
	awaitRequests(c, chat, 1, "is stalled in 1 namespace", api.ReasonInvalidVersion)
	for _, request := range chat.Requests() {
		text, err := request.ChatText()
		c.Must(err)
		t.Log(text)
	}
	if len(chat.Requests()) != 5 || len(sink.Requests()) != 1 || len(chat.Requests(`\u003c`)) > 0 ||
		len(chat.Requests("lt;!channel")) != 1 {
		t.Errorf("the chat got %s\nthe sink got %s", chat.Requests(), sink.Requests())
	}

	c.SetClass("")
	c.AwaitGone(c.Named("v1", "ConfigMap", "stagger-system", "notifications.CLASS"))
}

func TestAReceiverThatHangsDelaysNoPause(t *testing.T) {
	c := parallel(t, "hanging")
	hanging, healthy := receiverFor(c, "hanging"), receiverFor(c, "healthy")
	var ended atomic.Int32
	hanging.Answer(func(w http.ResponseWriter, request *http.Request) {
		hanging.Hang(w, request)
		ended.Add(1)
	})
	a := running(c, "")
	c.AwaitClass(Ready, UpToDate, counts(c, 1))
	// More requests hang than the notifications have workers.
	c.SetClass(`notifications: [{secretRef: {name: CLASS-hanging}, format: Slack},
  {secretRef: {name: CLASS-hanging}, format: Teams},
  {secretRef: {name: CLASS-hanging}, format: CloudEvents}, {secretRef: {name: CLASS-healthy}, format: Teams}]`)
	awaitReceiver(c, 3, "")
	annotate(c, c.Class(), api.TestNotificationAnnotation, "now")
	awaitRequests(c, hanging, 3)

	c.SetContext(a, "{version: 1.0.0, paused: true}")
	c.Eventually(func() error {
		if replicas := *deploymentOf(c, a).Spec.Replicas; replicas != 0 {
			return fmt.Errorf("%d replicas", replicas)
		}
		return nil
	})
	awaitRequests(c, healthy, 1, "is a test")
	if ended.Load() > 0 {
		t.Error("the pause or the other receiver had to wait until a hanging request had ended")
	}
	c.Await(a, Paused)
	awaitReceiver(c, 0, "did not answer within 15s")
	c.AwaitClass(Ready)
}

func TestATestShowsAReceiversTroubleButNotItsSecret(t *testing.T) {
	c := parallel(t, "trouble")
	plugin, err := testcluster.Build(t.Context(), "./operator/cmd/kubectl-stagger")
	c.Must(err)
	var shown strings.Builder
	run := func(succeeds bool, args string, words ...string) {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), plugin,
			append(strings.Fields(args), "--kubeconfig", c.Kubeconfig)...).CombinedOutput()
		shown.Write(out)
		if (err == nil) != succeeds ||
			slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(out, []byte(word)) }) {
			t.Fatalf("%s: %v, want %q in:\n%s", args, err, words, out)
		}
	}
	chat := receiverFor(c, "chat")
	c.Release("1.0.0")
	c.SetClass("")
	run(false, "notify test trouble", "has no receivers")

	c.SetClass("notifications: [{secretRef: {name: CLASS-chat}, format: Slack}, " +
		"{secretRef: {name: CLASS-late}, format: Teams}]")
	chat.Answer(func(w http.ResponseWriter, request *http.Request) {
		http.Error(w, fmt.Sprint(request.URL, request.Header), http.StatusForbidden)
	})
	run(false, "notify test trouble", "trouble-chat (Slack): the receiver answers 403",
		"trouble-late (Teams): there is no Secret trouble-late")
	run(true, "status trouble", "Notifications to trouble-chat (Slack) fail since", "403 Forbidden",
		"kubectl stagger notify test trouble")
	run(true, "status trouble -o yaml", "403 Forbidden")
	stored := c.Named("v1", "ConfigMap", "stagger-system", "notifications.CLASS")
	c.Must(c.Get(stored))

	chat.Answer(nil)
	late := receiverFor(c, "late")
	run(true, "notify test trouble", "trouble-chat (Slack): sent", "trouble-late (Teams): sent")
	if len(late.Requests()) != 1 || len(chat.Requests()) != 2 {
		t.Errorf("two tests sent %s and %s", chat.Requests(), late.Requests())
	}
	var events corev1.EventList
	c.Eventually(func() error {
		err := c.Client.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": c.Name})
		text := events.String()
		if !strings.Contains(text, "NotificationFailed") || !strings.Contains(text, "NotificationSent") {
			return errors.Join(err, fmt.Errorf("the Events are %s", text))
		}
		return nil
	})
	logged, err := os.ReadFile(c.OperatorLog())
	c.Must(err)
	all := fmt.Sprint(shown.String(), stored.Object, events.String(), string(logged))
	if strings.Contains(all, receiver.Path) || strings.Contains(all, receiver.Token) {
		t.Error("the URL or the token was shown")
	}
}

func TestAMessageOutlastsARestartAndKeepsItsID(t *testing.T) {
	c := world.Case(t, "outbox")
	sink := receiverFor(c, "sink")
	c.Release("1.0.0")
	const receivers = "notifications: [{secretRef: {name: CLASS-sink}, format: CloudEvents}]"
	c.SetClass(receivers)
	awaitReceiver(c, 0, "")
	sink.Answer(sink.Hang)
	c.SetClass(receivers + "\nallowedVersions: nonsense")
	awaitRequests(c, sink, 1, "dev.stagger.stalled", api.ReasonInvalidClass)

	whileDown(c, func() {
		sink.Answer(func(w http.ResponseWriter, _ *http.Request) {
			sink.Answer(nil)
			w.Header().Set("Retry-After", "4")
			w.WriteHeader(http.StatusTooManyRequests)
		})
	})
	requests := awaitRequests(c, sink, 3)
	if !bytes.Equal(requests[0].Body, requests[1].Body) || !bytes.Equal(requests[0].Body, requests[2].Body) {
		t.Errorf("the attempts differ: %s", requests)
	}
	if waited := requests[2].Time.Sub(requests[1].Time); waited < 4*time.Second {
		t.Errorf("the operator waited %s, though it was asked to wait 4s", waited)
	}
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "stagger-system", Name: "notifications." + c.Name},
	}
	c.Eventually(func() error {
		now := stored.DeepCopy()
		if err := c.Get(now); err != nil || strings.Contains(now.Data["v2.json"], `"outbox":`) {
			return errors.Join(err, errors.New("the message is still in the outbox"))
		}
		return nil
	})

	// Messages keep their order, so a repeat after this restart would arrive before the next one.
	whileDown(c, func() { c.SetClass(receivers + "\nchannels: [absent]") })
	awaitRequests(c, sink, 1, api.ReasonChannelNotFound)
	if got := sink.Requests(api.ReasonInvalidClass); len(got) != 3 {
		t.Errorf("a restart repeated the message: %s", got)
	}
}
