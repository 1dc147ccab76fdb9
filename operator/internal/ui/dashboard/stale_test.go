package dashboard

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/relay"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// These tests are about never showing stale data as live. Package follow tests each way that a watch breaks.

func TestAClusterThatFallsSilent(t *testing.T) {
	c := parallel(t, "silent")
	a := fleet(c, "", "a")[0]
	link, config := relay.ToCluster(t, world.Config)
	both := openBoth(c, run(c, listen(c, config, only(a))).URL())
	both.press("Pause silent in silent-a")
	for _, p := range both {
		p.says()
	}
	link.Set(relay.Drop)

	t.Log("a slow action shows its progress, and Cancel ends it")
	for _, p := range both {
		p.activate("dialog[open] .primary")
		p.shows("dialog[open]", "Working…")
		p.cancel()
		p.shows("#toast", "Cancelled. Nothing was changed.")
		p.press("Pause silent in silent-a")
		p.fill("reason", "typed later")
	}
	c.Patch(c.ContextIn(a), `spec: {version: 1.0.0}`)
	both.shows(".top", "Out of date", "The cluster cannot be watched", "!Live")

	link.Set(relay.Forward)
	both.shows(".top", "Live", "!cannot be watched")
	both.shows("#contexts", "pinned")
	for _, p := range both {
		typed := p.eval(`() => document.querySelector("dialog[open] [name=reason]")?.value`)
		if typed != "typed later" {
			t.Errorf("at %d px, the next dialog holds %q", p.width, typed)
		}
	}
	if annotation(c, c.ContextIn(a), v1alpha1.PauseAnnotation) != "" {
		t.Error("the pause that was cancelled went through")
	}
}

func TestAFrozenServer(t *testing.T) {
	c := parallel(t, "frozen")
	server := serveAdmin(c, only(fleet(c, "", "a")[0]))
	link := relay.Start(t, server.listener.Addr().String())
	both := openBoth(c, strings.Replace(server.URL(), server.listener.Addr().String(), link.Address, 1))
	link.Set(relay.Drop)
	both.shows(".top", "Out of date", "kubectl stagger ui does not answer", "!Live")
	link.Set(relay.Forward)
	both.shows(".top", "Live")
}

func TestAnAddressWithAnOldTokenIsNotLive(t *testing.T) {
	c := parallel(t, "token")
	p := open(c, serveAdmin(c, only("default")).URL(), viewersZone, phone)
	p.eval(`() => sessionStorage.setItem("token", "old")`)
	p.do(chromedp.Reload())
	p.shows(".top", "Out of date", "Open the whole address")
}

func TestSixTabsLeaveRoomForAnAction(t *testing.T) {
	c := parallel(t, "tabs")
	a := fleet(c, "", "a")[0]
	both := openBoth(c, serveAdmin(c, only(a)).URL())
	// A browser counts connections over all its tabs, so streams in one tab stand for them.
	both[0].eval(`async () => {
		const { listen } = await import("./connection.js");
		await Promise.all(Array.from({ length: 6 }, () => new Promise((resolve) => listen(resolve).catch(() => {}))));
	}`)
	both[0].press("Pause tabs in tabs-a")
	both[0].submit("Asked to pause")
	c.Await(a, scenario.Paused)
	both[1].press("Resume tabs in tabs-a")
	both[1].submit("Asked to resume")
	c.Await(a, scenario.Runs("1.0.0"))
}

// It stops the operator, so it is not parallel.
func TestEditsThatNoOperatorActsOn(t *testing.T) {
	c := world.Case(t, "alone")
	a := fleet(c, "", "a")[0]
	server := listen(c, world.Config, only(a))
	server.lag.patience = 0
	both := openBoth(c, run(c, server).URL())
	world.KillOperator()
	// Other tests need the operator even if this one fails.
	func() {
		defer func() { c.Must(world.StartOperator(t.Context())) }()
		both[1].press("Pause alone in alone-a")
		both[1].says()
		both[1].activate("dialog[open] .primary")

		t.Log("Cancel does not disown a pause that has been written")
		c.Eventually(func() error {
			if annotation(c, c.ContextIn(a), v1alpha1.PauseAnnotation) == "" {
				return errors.New("the pause has not been written")
			}
			return nil
		})
		// A click that comes after the dialog has closed by itself has no effect.
		both[1].eval(`() => document.querySelector("dialog[open] [data-cancel]")?.click()`)
		both[1].shows("#toast", "Asked to pause", "The operator has not acted yet", "!Cancelled")
		both.shows(".top", "Waiting for the operator", "the last change of alone in namespace alone-a", "!Live")

		t.Log("with no operator to overwrite it, status can hold a refusal that no proxy has reported")
		c.Must(c.Client.Status().Patch(t.Context(), c.ContextIn(a), client.RawPatch(types.MergePatchType,
			[]byte(`{"status": {"refusals": [{"request": "list secrets", "rule": "{verbs: [list]}"}]}}`))))
		both.shows(".class[data-key=alone]", "RBAC refuses requests of the controller in alone-a, such as list secrets")
		both.shows(".opened", "refusals", "Refused list secrets, which this rule would allow: {verbs: [list]}")

		t.Log("only its Lease tells a busy operator from an absent one")
		renewedAt := func(at time.Time) client.Object {
			return c.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: stagger-operator,
  namespace: default}, spec: {holderIdentity: a, leaseDurationSeconds: 600, renewTime: "` +
				at.UTC().Format(metav1.RFC3339Micro) + `"}}`)
		}
		defer c.Delete(renewedAt(time.Now()))
		both.shows(".top", "Operator busy", "It is running", "!No operator")
		renewedAt(time.Now().Add(-time.Hour))
		both.shows(".top", "No operator", "nobody renews its Lease")
	}()
	both.shows(".top", "Live", "!No operator")
	both.shows(".context", "Paused")
}

func TestAnOperatorThatAnswersSomeEditsIsNotBehind(t *testing.T) {
	l, start := lag{patience: lagPatience}, time.Now()
	for _, step := range []struct {
		second  int
		waiting string
		overdue bool
	}{
		{0, "", false},
		{60, "a b", false},
		{69, "a b c", false},
		{70, "b c", false},
		{79, "b c d", false},
		{80, "b c d", true},
		{81, "c d", false},
		{200, "", false},
	} {
		now := start.Add(time.Duration(step.second) * time.Second)
		if l.isOverdue(strings.Fields(step.waiting), now) != step.overdue {
			t.Errorf("%+v is wrong", step)
		}
	}
}
