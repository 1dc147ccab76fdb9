package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// These tests are about the objects check and the startup check. The pods are only played, so each
// test writes its objects' status as their controller would.

// checkedFleet gives a canary and another tenant on 1.0.0, each with a ready Thing called one. The
// class then gets the rest of its spec, and 1.1.0 is published but not released.
func checkedFleet(c *Case, classSpec string) (canary, rest string) {
	c.T.Helper()
	publishThings(c)
	c.SetClass("")
	canary, rest = c.Tenant("canary", ""), c.Tenant("rest", "")
	for _, namespace := range []string{canary, rest} {
		c.Await(namespace, Runs("1.0.0"), UpToDate)
		addThing(c, namespace, "one", thingReady)
	}
	c.SetClass(classSpec)
	c.AwaitClass()
	return canary, rest
}

// publishThings releases 1.0.0 and publishes 1.1.0 of a package whose Things have a status.
func publishThings(c *Case) {
	c.T.Helper()
	crd := strings.Replace(ThingCRD("size: {type: integer}"), "properties: {spec:",
		"properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec:", 1)
	crd = strings.Replace(crd, "storage: true,", "storage: true, subresources: {status: {}},", 1)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, crd, Workload{}.String())
	}
	c.Channel("stable", "1.0.0")
}

const (
	thingReady   = `{"observedGeneration": 1, "phase": "Healthy", "conditions": [{"type": "Synced", "status": "True"}]}`
	thingFailing = `{"observedGeneration": 1, "phase": "Sick", "conditions": [{"type": "Synced", "status": "False"}]}`
)

func addThing(c *Case, namespace, name, status string) {
	c.T.Helper()
	c.Apply(fmt.Sprintf(
		"{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: %s, namespace: %s}, spec: {size: 1}}",
		name, namespace))
	setThing(c, namespace, name, status)
}

func setThing(c *Case, namespace, name, status string) {
	c.T.Helper()
	c.Must(c.Client.Status().Patch(c.T.Context(), c.Named("CLASS.example.com/v1", "Thing", namespace, name),
		mergePatch(`{"status": `+status+`}`)))
}

// awaitCheck waits until a Context's status shows a check in a state, with the words in its message.
func awaitCheck(c *Case, namespace, name string, state api.CheckState, words string) (found api.CheckStatus) {
	c.T.Helper()
	c.Eventually(func() error {
		context := c.ContextIn(namespace)
		if err := c.Get(context); err != nil {
			return err
		}
		i := slices.IndexFunc(context.Status.Checks, func(check api.CheckStatus) bool {
			return check.Name == name && check.State == state && strings.Contains(check.Message, words)
		})
		if i < 0 {
			return fmt.Errorf("want check %s %s with %q, have %+v", name, state, words, context.Status.Checks)
		}
		found = context.Status.Checks[i]
		return nil
	})
	return found
}

func canaryWith(soak, rest string) string {
	return `rollout: {waves: [{name: canary, namespaces: ["*-canary"], soak: ` + soak + `}], ` + rest + `}`
}

func TestTheBaselineSurvivesARestartAndTheRollbackSettlesTheBlame(t *testing.T) {
	c := world.Case(t, "baseline")
	canary, rest := checkedFleet(c, canaryWith("1h", "checks: {objects: {grace: 1s}}"))
	addThing(c, canary, "already-failing", thingFailing)
	spared := c.Pod(rest)
	c.Channel("stable", "1.0.0", "1.1.0")
	if seen := awaitCheck(c, canary, "objects", api.CheckPassing, "0 of 2 objects are broken").Objects; *seen != 2 {
		t.Errorf("the check saw %d objects", *seen)
	}

	world.KillOperator()
	setThing(c, canary, "one", thingFailing)
	c.Must(world.StartOperator(t.Context()))
	c.Await(canary, On("1.0.0"), Stalled(api.ReasonRolledBack, "1 of 2 objects is broken: Thing one (no longer ready)"))
	awaitCheck(c, canary, "objects", api.CheckFailed, "Thing one")

	setThing(c, canary, "one", thingReady)
	c.AwaitClass(Stalled(api.ReasonHalted, "Thing one", "the rollback cured that"))
	c.AwaitEvent(canary, "BlameSettled")
	c.StillRuns(rest, spared)
}

func TestATenantWhoBreaksItsOwnObjectsHaltsNothing(t *testing.T) {
	c := parallel(t, "ownfault")
	canary, rest := checkedFleet(c,
		`manages: [{group: CLASS.example.com, kind: "*", ready: "self.status.?phase.orValue('') == 'Healthy'"}]
`+canaryWith("1h", "progressDeadline: 15s, checks: {objects: {grace: 1s}}"))
	c.Channel("stable", "1.0.0", "1.1.0")
	awaitCheck(c, canary, "objects", api.CheckPassing, "0 of 1")
	setThing(c, canary, "one", `{"phase": "Sick"}`)
	c.Await(canary, On("1.0.0"), Stalled(api.ReasonRolledBack, "the cause lies in this namespace"))
	c.AwaitClass(Waits(api.ReasonRollingOut, "wave rest waits for approval"))
	c.Await(rest, On("1.0.0"), Waits(api.ReasonWaitingForWave))
	c.Patch(c.Class(), `{"spec": {"rollout": {"approved": [{"wave": "rest", "version": "1.1.0"}]}}}`)
	c.Await(rest, Runs("1.1.0"))
}

func TestAnEditThatTheControllerIgnoresIsBrokenUnlessTheObjectIsSuspended(t *testing.T) {
	c := parallel(t, "unobserved")
	canary, _ := checkedFleet(c, canaryWith("1h", "checks: {objects: {grace: 1s}}"))
	addThing(c, canary, "suspended", thingReady)
	c.Channel("stable", "1.0.0", "1.1.0")
	awaitCheck(c, canary, "objects", api.CheckPassing, "0 of 2")
	c.Patch(c.Named("CLASS.example.com/v1", "Thing", canary, "suspended"),
		`{"metadata": {"annotations": {"stagger.dev/suspend": "true"}}, "spec": {"size": 2}}`)
	c.Patch(c.Named("CLASS.example.com/v1", "Thing", canary, "one"), `{"spec": {"size": 2}}`)
	c.Await(canary, On("1.0.0"),
		Stalled(api.ReasonRolledBack, "1 of 1 objects is broken: Thing one (edit not observed)"))
	setThing(c, canary, "one", `{"observedGeneration": 2}`)
	c.AwaitClass(Stalled(api.ReasonHalted, "edit not observed"))
}

func TestTheBaselineSurvivesAChangeOfTheTenantsSecret(t *testing.T) {
	c := parallel(t, "rebaseline")
	publishThings(c)
	const class = namespacePerCopy + "\ntenantSecrets: [key]\n"
	c.SetClass(class)
	canary := c.Tenant("canary", "")
	secret := c.Apply(
		"{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: " + canary + "}, stringData: {key: old}}")
	c.Await(canary, Runs("1.0.0"), UpToDate)
	addThing(c, canary, "one", thingReady)
	c.SetClass(class + canaryWith("1h", "checks: {objects: {grace: 1s}}"))
	c.AwaitClass()
	c.Channel("stable", "1.0.0", "1.1.0")
	awaitCheck(c, canary, "objects", api.CheckPassing, "0 of 1")

	pod := c.Pod(canary)
	c.Patch(secret, `{"stringData": {"key": "new"}}`)
	c.AwaitGone(pod)
	setThing(c, canary, "one", thingFailing)
	c.Await(canary, On("1.0.0"), Stalled(api.ReasonRolledBack, "Thing one (no longer ready)"))
}

func TestASoakWithNoObjectsProvesNothingForATenantThatHasSome(t *testing.T) {
	c := parallel(t, "noobjects")
	canary, rest := checkedFleet(c, canaryWith("1s", "checks: {objects: {}, startup: {}}"))
	thing := c.Named("CLASS.example.com/v1", "Thing", canary, "one")
	c.Delete(thing)
	c.AwaitGone(thing)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Waits(api.ReasonRollingOut, "wave rest waits for approval", "whereas "+rest+" has managed objects"))
	c.Delete(c.Named("CLASS.example.com/v1", "Thing", rest, "one"))
	c.Await(rest, Runs("1.1.0"))
	seen := awaitCheck(c, canary, "objects", api.CheckPassing, "0 managed objects").Objects
	if seen == nil || *seen != 0 {
		t.Errorf("status has the count %v", seen)
	}
	c.AwaitEvent(canary, "ChecksPassed")
}

func TestAWrongReadyExpressionIsRefusedWithItsPosition(t *testing.T) {
	c := parallel(t, "badcel")
	c.Release("1.0.0")
	c.SetClass(`manages: [{kind: ConfigMap, ready: "self.status.phase = 'x'"}]`)
	c.AwaitClass(Stalled(api.ReasonInvalidClass, "spec.manages[0].ready: line 1, column 19"))
}

func TestTheStartupCheckRollsBackLongBeforeTheDeadline(t *testing.T) {
	for name, tc := range map[string]struct {
		workload Workload
		words    string
	}{
		"pull": {Broken, "has waited 1s for its image"},
		"crash": {
			Workload{Annotations: standin.NeverReady + `: "true", ` + standin.Crash + `: "3"`},
			"has restarted 3 times",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, "startup-"+name)
			all := fleet(c,
				"rollout: {progressDeadline: 1h, waves: ["+canaryWave+"], checks: {startup: {imagePull: 1s}}}",
				"canary", "rest")
			spared := c.Pod(all[1])
			c.Publish("1.1.0", tc.workload.String())
			c.Channel("stable", "1.0.0", "1.1.0")
			c.Await(all[0], On("1.0.0"), Stalled(api.ReasonRolledBack, tc.words))
			awaitCheck(c, all[0], "startup", api.CheckFailed, tc.words)
			c.AwaitClass(Stalled(api.ReasonHalted, tc.words))
			c.StillRuns(all[1], spared)
		})
	}
}
