package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// These tests are about the Context that Stagger chooses to take a change alone.

// thingFleet gives tenants on 1.0.0 of the package with Things. The class then gets its spec.
func thingFleet(c *Case, classSpec string, names ...string) (namespaces []string) {
	c.T.Helper()
	publishThings(c)
	c.SetClass("")
	for _, name := range names {
		namespaces = append(namespaces, c.Tenant(name, ""))
	}
	for _, namespace := range namespaces {
		c.Await(namespace, Runs("1.0.0"), UpToDate)
	}
	c.SetClass(classSpec)
	c.AwaitClass()
	return namespaces
}

func TestAClassWithAnEmptySpecHaltsAtACanaryWithObjects(t *testing.T) {
	c := parallel(t, "implicit")
	all := thingFleet(c, "", "a", "b", "c")
	c.Patch(c.Class(), "spec: {rollout: null}")
	addThing(c, all[1], "one", thingReady)

	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Waits(api.ReasonRollingOut, "waits for its canary "+all[1]+" to run it alone for 5m0s"))
	c.Await(all[0], Runs("1.0.0"), Waits(api.ReasonWaitingForWave, "is tried in one other namespace first"))
	awaitCheck(c, all[1], "objects", api.CheckPassing, "0 of 1")
	newcomer := c.Tenant("new", "")
	c.Await(newcomer, Runs("1.0.0"))

	annotate(c, c.Pod(all[1]), standin.Crash, `"1"`)
	c.AwaitClass(Stalled(api.ReasonHalted, "it failed in "+all[1], "crashed"))
	good := c.Await(all[1], On("1.0.0"), Stalled(api.ReasonRolledBack)).Status.LastKnownGood
	if good.Version != "1.0.0" {
		t.Errorf("the last known good version is %s", good.Version)
	}
	for _, namespace := range []string{all[0], all[2], newcomer} {
		ranVersions(c, namespace, "1.0.0")
	}
}

func TestASecondCanaryWhoseObjectsBreakHaltsTheVersion(t *testing.T) {
	c := parallel(t, "second")
	all := thingFleet(c, "rollout: {firstSoak: 1h, checks: {objects: {grace: 1s}}}", "a", "b", "c")
	for _, namespace := range all {
		addThing(c, namespace, "one", thingReady)
	}
	const notSynced = `{"conditions": [{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "False"}]}`

	c.Channel("stable", "1.0.0", "1.1.0")
	for _, canary := range all[:2] {
		awaitCheck(c, canary, "objects", api.CheckPassing, "0 of 1")
		setThing(c, canary, "one", notSynced)
		c.Await(canary, On("1.0.0"), Stalled(api.ReasonRolledBack, "Thing one"))
		setThing(c, canary, "one", thingReady)
	}
	c.AwaitClass(Stalled(api.ReasonHalted, "it failed in "+all[0]+", "+all[1]))
	ranVersions(c, all[2], "1.0.0")
}

func TestACanaryThatPausesIsReplacedAndAGoodVersionGoesThrough(t *testing.T) {
	c := parallel(t, "replaced")
	all := thingFleet(c, "rollout: {firstSoak: 1h}", "a", "b", "c")
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Waits(api.ReasonRollingOut, "its canary "+all[0]+" to run it alone"))
	c.SetContext(all[0], "paused: true")
	class := c.AwaitClass(Waits(api.ReasonRollingOut, "its canary "+all[1]+" to run it alone"))
	if canaries := class.Status.Rollouts[0].Waves[0].Canaries; !slices.Equal(canaries, all[:2]) {
		t.Errorf("the canaries are %v", canaries)
	}
	c.Await(all[2], Runs("1.0.0"))

	c.SetClass("rollout: {firstSoak: 1s}")
	c.Await(all[2], Runs("1.1.0"))
	c.AwaitClass(Ready, UpToDate)
}

func TestAnEmptyCanaryWaveAsksForAnApprovalWithItsCommand(t *testing.T) {
	c := parallel(t, "emptywave")
	chat := receiverFor(c, "chat")
	const class = "notifications: [{secretRef: {name: CLASS-chat}, format: Slack}]\n" +
		"rollout: {waves: [{name: canary, namespaces: [nobody], soak: 1h, optional: %t}]}"
	prod := thingFleet(c, fmt.Sprintf(class, false), "prod")[0]
	awaitReceiver(c, 0, "")

	c.Channel("stable", "1.0.0", "1.1.0")
	words := []string{
		"wave canary has a soak but no Context", "kubectl stagger approve emptywave --wave rest --version 1.1.0",
	}
	c.AwaitClass(Waits(api.ReasonRollingOut, words...))
	awaitRequests(c, chat, 1, words...)
	ranVersions(c, prod, "1.0.0")

	c.SetClass(fmt.Sprintf(class, true))
	c.Await(prod, Runs("1.1.0"))
}

func TestAnObjectThatNeverBecomesReadyLeavesTheSoakInDoubt(t *testing.T) {
	c := parallel(t, "doubt")
	canary, rest := checkedFleet(c, canaryWith("1h", ""))
	c.Channel("stable", "1.0.0", "1.1.0")
	awaitCheck(c, canary, "objects", api.CheckPassing, "0 of 1")
	began := time.Now()
	addThing(c, canary, "new", "{}")
	awaitCheck(c, canary, "objects", api.CheckWaiting, "have not become ready: Thing new")

	// The soak must end after the object came, and it began a little before that.
	soak := (time.Since(began) + 10*time.Second).Round(time.Second).String()
	c.SetClass(canaryWith(soak, ""))
	c.AwaitClass(Waits(api.ReasonRollingOut, "cannot pass yet", "Thing new"))
	c.SetClass(canaryWith(soak, "progressDeadline: 1s"))
	c.AwaitClass(Waits(api.ReasonRollingOut, "the soak in "+canary+" ended in doubt", "Thing new"))
	ranVersions(c, rest, "1.0.0")
}

func TestWithNoRolloutTheChecksAskNothing(t *testing.T) {
	c := world.Case(t, "quietchecks")
	began := time.Now()
	publishThings(c)
	c.SetClass(canaryWith("1s", "firstSoak: 5m, checks: {probe: {objects: ["+probeThing+"]}}"))
	for _, name := range []string{"canary", "rest"} {
		c.Await(c.Tenant(name, ""), Runs("1.0.0"), UpToDate)
	}
	c.Eventually(func() error {
		if c.Await("quietchecks-canary").Status.LastKnownGood == nil {
			return errors.New("the first start has not lasted its soak")
		}
		return nil
	})
	requests, err := c.Requests(testcluster.OperatorUser)
	c.Must(err)
	for _, request := range requests {
		if request.Time.After(began) && (request.Group == "quietchecks.example.com" ||
			(request.Resource == "leases" && strings.Contains(request.Namespace, c.Name))) {
			t.Errorf("the operator asked %s %s", request.Verb, request.URI)
		}
	}
}
