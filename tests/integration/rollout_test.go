package integration_test

import (
	"fmt"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// fleet sets up a class on 1.0.0 with a tenant of each name, which follow its channel.
func fleet(c *Case, classSpec string, names ...string) (namespaces []string) {
	c.T.Helper()
	c.Release("1.0.0")
	c.SetClass(classSpec)
	for _, name := range names {
		namespaces = append(namespaces, c.Tenant(name, ""))
	}
	for _, namespace := range namespaces {
		c.Await(namespace, Runs("1.0.0"), UpToDate)
	}
	return namespaces
}

const canaryWave = `{name: canary, namespaces: ["*-canary"]}`

// stuckOn wants a swap that says why it cannot end. Tests shorten the deadline only then, because a
// busy machine could miss it for another cause, which counts differently.
func stuckOn(words string) Want { return Is(api.ConditionReconciling, true, api.ReasonSwapping, words) }

func TestAGoodVersionGoesWaveByWave(t *testing.T) {
	c := parallel(t, "waves")
	const waves = `waves: [{name: canary, namespaces: ["*-canary"], soak: %s}, {name: empty, namespaces: [nobody]}, ` +
		`{name: prod, namespaces: ["*-prod*"], approval: Manual}]`
	all := fleet(c, "rollout: {"+fmt.Sprintf(waves, "0s")+"}", "canary", "prod", "other")
	canary, prod, other := all[0], all[1], all[2]
	c.SetClass("rollout: {" + fmt.Sprintf(waves, "1h") + "}")
	c.AwaitClass() // or the source could be read under the old soak

	// The admin replaces the line, rather than adding one.
	c.Release("1.1.0")
	c.Await(canary, Runs("1.1.0"))
	c.AwaitClass(Ready, Waits(api.ReasonRollingOut, "canary", "soak"))
	waiting := c.Await(prod, Runs("1.0.0"), Waits(api.ReasonWaitingForWave)).Status
	if waiting.TargetVersion != "1.1.0" || waiting.Wave != "prod" {
		t.Errorf("target %s in wave %s", waiting.TargetVersion, waiting.Wave)
	}
	late := c.Tenant("prod-late", "")
	c.Await(late, Runs("1.0.0"))

	c.SetClass("rollout: {" + fmt.Sprintf(waves, "1s") + "}")
	c.Await(prod, Runs("1.0.0"), Waits(api.ReasonWaitingForApproval))
	c.SetContext(other, "version: 1.1.0")
	c.Await(other, Runs("1.0.0"), Waits(api.ReasonWaitingForApproval))
	status := c.AwaitClass(Waits(api.ReasonRollingOut, "prod", "approval")).Status
	if wave := status.Rollouts[0].Waves[2]; !wave.NeedsApproval || wave.Total != 2 || wave.Updated != 0 {
		t.Errorf("wave %+v", wave)
	}

	c.SetClass("rollout: {approved: [{wave: prod, version: v1.1.0}], " + fmt.Sprintf(waves, "1s") + "}")
	for _, namespace := range append(all, late) {
		c.Await(namespace, Runs("1.1.0"), UpToDate)
	}
	// The class is up to date without waiting for a tenant's own swap.
	c.Eventually(func() error {
		counts := c.AwaitClass(Ready, UpToDate).Status.Versions
		if len(counts) != 1 || counts[0] != (api.VersionCount{Version: "1.1.0", Contexts: 4}) {
			return fmt.Errorf("counts %v", counts)
		}
		return nil
	})
}

func TestABadVersionReachesOnlyTheCanary(t *testing.T) {
	c := parallel(t, "halt")
	const class = "rollout: {progressDeadline: %s, waves: [" + canaryWave + "]}"
	all := fleet(c, fmt.Sprintf(class, "10m"), "canary", "rest")
	canary, rest := all[0], all[1]
	pod := c.Pod(rest)
	c.Publish("1.1.0", Broken.String(), sharedRole("list"), ThingCRD(""))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(canary, stuckOn("cannot be pulled"))
	c.SetClass(fmt.Sprintf(class, "8s"))

	c.Await(canary, Stalled(api.ReasonRolledBack, "missing:1.1.0 cannot be pulled"), On("1.0.0"))
	c.AwaitClass(Stalled(api.ReasonHalted, "1.1.0", canary), On("1.0.0"))
	c.AwaitEvent(canary, "RolledBack")
	c.SetClass(fmt.Sprintf(class, "10m"))
	c.Await(rest, Runs("1.0.0"), UpToDate)
	newcomer := c.Tenant("new-canary", "")
	c.Await(newcomer, Runs("1.0.0"))
	// There is one slot, which either canary could get after the retry.
	c.SetContext(newcomer, "version: 1.0.0")
	c.Sync(newcomer)

	// Neither a pin nor a tenant's retry gets past a halt.
	c.SetContext(rest, "version: 1.1.0")
	c.Await(rest, Stalled(api.ReasonHalted))
	c.SetContext(rest, "")
	c.Await(rest, Runs("1.0.0")) // or the class's retry could meet the pin
	c.StillRuns(rest, pod)
	ranVersions(c, canary, "1.0.0", "1.1.0", "1.0.0")

	annotate(c, c.Class(), api.RetryAnnotation, "once-more")
	c.Await(canary, stuckOn("cannot be pulled"))
	c.SetClass(fmt.Sprintf(class, "8s"))
	ranVersions(c, canary, "1.0.0", "1.1.0", "1.0.0", "1.1.0", "1.0.0")

	c.SetClass(fmt.Sprintf(class, "10m"))
	c.Publish("1.2.0", Workload{}.String(), sharedRole("get"))
	c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
	c.Await(rest, Runs("1.2.0"))
	c.Await(canary, Runs("1.2.0"))
	c.AwaitClass(Ready)
	ranVersions(c, rest, "1.0.0", "1.2.0")
	awaitVerbs(c, "get")
	c.Must(c.Get(crdOf(c)))
}

func TestACrashDuringTheSoakRollsBack(t *testing.T) {
	c := parallel(t, "crash")
	all := fleet(c, "", "canary", "rest", "pinned")
	c.SetClass(`rollout: {waves: [{name: canary, namespaces: ["*-canary"], soak: 1h}]}`)
	c.AwaitClass() // or the version could be released with no waves
	c.Release("1.0.0", "1.1.0")
	c.Await(all[0], Runs("1.1.0"))
	c.SetContext(all[2], "version: 1.1.0")
	c.Await(all[2], Runs("1.1.0")) // an exact pin skips the soak

	annotate(c, c.Pod(all[0]), standin.Crash, `"1"`)
	c.Await(all[0], Stalled(api.ReasonRolledBack, "crashed"), On("1.0.0"))
	c.AwaitClass(Stalled(api.ReasonHalted))
	ranVersions(c, all[1], "1.0.0")
	c.Await(all[2], Runs("1.1.0"))
}

func TestATenantsOwnTroubleHaltsNobodyElse(t *testing.T) {
	c := parallel(t, "blame")
	const class = `{controllerNamespace: "${NAMESPACE}-system", rollout: {progressDeadline: %s, ` +
		`approved: [%s], waves: [` + canaryWave + `]}}`
	all := fleet(c, fmt.Sprintf(class, "10m", ""), "canary", "rest")
	canary, rest := all[0], all[1]
	quota := c.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight, namespace: CLASS-canary-system}, " +
		"spec: {hard: {requests.ephemeral-storage: 1Mi}}}")
	awaitField(c, quota, "1Mi", "status", "hard", "requests.ephemeral-storage")
	c.Publish("1.1.0", Workload{Container: "resources: {requests: {ephemeral-storage: 1Gi}}"}.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(canary, stuckOn("tight"))
	c.SetClass(fmt.Sprintf(class, "8s", ""))

	c.Await(canary, Stalled(api.ReasonRolledBack, "tight"))
	c.AwaitClass(Ready, On("1.1.0"), Waits(api.ReasonRollingOut, "approval"))
	c.SetClass(fmt.Sprintf(class, "10m", "{wave: rest, version: 1.1.0}"))
	c.Await(rest, Runs("1.1.0"))

	c.Delete(quota)
	c.Retry(canary)
	c.Await(canary, Runs("1.1.0"), UpToDate)
}

func TestAFailedPinIsRolledBackWithoutAHalt(t *testing.T) {
	c := parallel(t, "badpin")
	c.Publish("0.9.0", Broken.String())
	a := fleet(c, "rollout: {}", "a")[0]
	c.SetContext(a, "version: 0.9.0")
	c.Await(a, stuckOn("cannot be pulled"))
	c.SetClass("rollout: {progressDeadline: 8s}")
	c.Await(a, Stalled(api.ReasonRolledBack, "0.9.0"), On("1.0.0"))
	c.AwaitClass(Ready)
	c.SetContext(a, "")
	c.Await(a, Runs("1.0.0"), UpToDate)
	ranVersions(c, a, "1.0.0", "0.9.0", "1.0.0")
}

func TestMaxConcurrentAndHold(t *testing.T) {
	c := parallel(t, "slots")
	all := fleet(c, "rollout: {maxConcurrent: 1, hold: true}", "a", "b", "c", "own")
	c.Publish("1.1.0", Workload{Annotations: standin.NeverReady + `: "true"`}.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	for _, namespace := range all {
		c.Await(namespace, Runs("1.0.0"), Waits(api.ReasonRolloutHeld))
	}
	c.SetContext(all[3], "version: 1.1.0")
	ranVersions(c, all[3], "1.0.0", "1.1.0")

	c.SetClass("rollout: {maxConcurrent: 1}")
	waiting := all[:3]
	// next waits until exactly one of those that waited swaps.
	next := func() (swapping string) {
		t.Helper()
		var others []string
		c.Eventually(func() error {
			swapping, others = "", nil
			for _, namespace := range waiting {
				pods := c.Pods(namespace)
				if len(pods) == 1 && pods[0].Labels[api.VersionLabel] == "1.1.0" && swapping == "" {
					swapping = namespace
				} else {
					others = append(others, namespace)
				}
			}
			if swapping == "" {
				return fmt.Errorf("none of %v swaps", waiting)
			}
			return nil
		})
		for _, namespace := range others {
			c.Await(namespace, Runs("1.0.0"), Waits(api.ReasonWaitingForSlot))
		}
		waiting = others
		return swapping
	}
	c.SetContext(next(), "paused: true") // a stop frees the slot
	annotate(c, c.Pod(next()), standin.NeverReady, "null")
	next()
}

func TestAStoppedCanaryIsNoProof(t *testing.T) {
	c := parallel(t, "noproof")
	all := fleet(c, "rollout: {waves: ["+canaryWave+"]}", "canary", "rest")
	c.SetContext(all[0], "paused: true")
	c.Await(all[0], Paused)
	c.Release("1.0.0", "1.1.0")
	c.AwaitClass(Waits(api.ReasonRollingOut, "approval", "no Context of wave canary"))
	c.Await(all[1], Runs("1.0.0"), Waits(api.ReasonWaitingForWave))

	c.SetContext(all[0], "")
	c.Await(all[1], Runs("1.1.0"))
}

func TestChangedSettingsGoThroughTheWaves(t *testing.T) {
	c := parallel(t, "settings")
	const class = `{imageRegistry: %q, rollout: {progressDeadline: %s, approved: [%s], waves: [` + canaryWave + `, ` +
		`{name: prod, approval: Manual}]}}`
	all := fleet(c, fmt.Sprintf(class, "one.test", "10m", ""), "canary", "prod")
	awaitRegistry := func(namespace, registry string) {
		t.Helper()
		c.Eventually(func() error {
			pods := c.Pods(namespace)
			if len(pods) != 1 || !strings.HasPrefix(pods[0].Spec.Containers[0].Image, registry) {
				return fmt.Errorf("%s has no single pod from %s", namespace, registry)
			}
			return nil
		})
	}
	c.SetClass(fmt.Sprintf(class, "two.test", "10m", ""))
	awaitRegistry(all[0], "two.test")
	id := c.AwaitClass(Waits(api.ReasonRollingOut, "approval")).Status.Rollouts[1].Version
	c.Await(all[1], Waits(api.ReasonWaitingForApproval, id))
	awaitRegistry(all[1], "one.test")
	c.SetClass(fmt.Sprintf(class, "two.test", "10m", "{wave: prod, version: "+id+"}"))
	awaitRegistry(all[1], "two.test")
	c.Await(all[1], Runs("1.0.0"))

	c.SetClass(fmt.Sprintf(class, "missing.test/missing", "10m", ""))
	c.Await(all[0], stuckOn("cannot be pulled"))
	c.SetClass(fmt.Sprintf(class, "missing.test/missing", "8s", ""))
	c.AwaitClass(Stalled(api.ReasonHalted, "settings"))
	awaitRegistry(all[0], "two.test")
	c.SetClass(fmt.Sprintf(class, "two.test", "10m", ""))
	c.AwaitClass(Ready)
	c.Await(all[0], Runs("1.0.0"), UpToDate)
}

func TestSharedWorkloadsThatFailHaltTheVersion(t *testing.T) {
	c := parallel(t, "sharedfail")
	c.Publish("1.0.0", Workload{}.String(), sharedWorkload("good"), ThingCRD(""))
	c.Publish("1.1.0", Workload{}.String(), sharedWorkload("missing"), ThingCRD("size: {type: integer}"))
	c.Channel("stable", "1.0.0")
	c.SetClass("rollout: {}")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	c.AwaitClass(Ready)
	pod := c.Pod(a)

	c.SetClass("rollout: {progressDeadline: 3s}")
	c.Channel("stable", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonHalted, "shared workloads", "webhook"))
	awaitVersionLabel(c, c.Named("apps/v1", "Deployment", "stagger-CLASS", "webhook"), "1.0.0")
	awaitVersionLabel(c, crdOf(c), "1.1.0")
	c.Await(a, Runs("1.0.0"), UpToDate)
	c.StillRuns(a, pod)
}

func TestUpgradeFromAndDowngradeTo(t *testing.T) {
	c := parallel(t, "path")
	c.Publish("2.0.0", Workload{}.String(),
		`{apiVersion: stagger.dev/v1alpha1, kind: Package, spec: {upgradeFrom: ">=1.1.0", downgradeTo: ">=1.1.0"}}`)
	a := running(c, "")
	c.Channel("stable", "1.0.0", "1.1.0", "2.0.0")
	c.SetContext(a, "version: 2.0.0")
	c.Await(a, Stalled(api.ReasonUpgradePathRefused, "pin version 1.1.0 first"))
	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	c.SetContext(a, "")
	c.Await(a, Runs("2.0.0"))
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Stalled(api.ReasonUpgradePathRefused, "pin version 1.1.0 first"))

	c.Publish("3.0.0", Broken.String(),
		`{apiVersion: stagger.dev/v1alpha1, kind: Package, spec: {downgradeTo: ">=3.0.0"}}`)
	c.Channel("stable", "3.0.0")
	c.SetContext(a, "")
	c.Await(a, stuckOn("cannot be pulled"))
	c.SetClass("rollout: {progressDeadline: 5s}")
	c.Await(a, Stalled(api.ReasonProgressDeadlineExceeded, "can go back only to"))
	ranVersions(c, a, "1.0.0", "1.1.0", "2.0.0", "3.0.0")
}

func TestUpgradeWindowsAndExcludedVersions(t *testing.T) {
	c := parallel(t, "exclude")
	a := fleet(c, "", "a")[0]
	const never = `windows: [{kind: deny, blocks: Upgrades, start: "2020-01-01T00:00:00Z"}]`
	c.SetContext(a, never)
	c.Await(a)
	c.Release("1.0.0", "1.1.0", "1.2.0")
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonUpgradeWindowClosed))
	c.SetContext(a, `{version: "~1.1", `+never+"}")
	c.Await(a, Runs("1.1.0"))

	// No window, suspension or mistake of the tenant's keeps an excluded version running.
	c.SetContext(a, "{"+never+"}")
	c.Await(a, Runs("1.2.0"))
	c.SetContext(a, "{version: banana, windowRefs: [{name: missing}], "+never+"}")
	annotate(c, c.ContextIn(a), api.SuspendAnnotation, `"true"`)
	c.Await(a, Is(api.ConditionSuspended, true, ""))
	c.SetClass(`allowedVersions: "!=1.2.0"`)
	c.Await(a, On("1.1.0"))
}

func TestOneEditThatBringsWavesAndAChangeSkipsNoWave(t *testing.T) {
	c := parallel(t, "together")
	all := fleet(c, "", "canary", "prod")
	pod := c.Pod(all[1])
	c.SetClass(`{imageRegistry: new.test, rollout: {waves: [{name: canary, namespaces: ["*-canary"], soak: 1h}]}}`)
	c.AwaitClass(Waits(api.ReasonRollingOut, "canary", "soak"))
	c.Await(all[1], Waits(api.ReasonWaitingForWave))
	c.StillRuns(all[1], pod)
}

func TestSettingsThatFailOnOneTenantsPinHaltNobodyElse(t *testing.T) {
	c := parallel(t, "oldpin")
	c.Publish("0.9.0", Workload{Container: "command: [old]", Image: "${OLD_IMAGE}"}.String())
	c.Release("1.0.0")
	c.SetClass("{values: {OLD_IMAGE: fine}, rollout: {}}")
	a := c.Tenant("a", "version: 0.9.0")
	c.Await(a, Runs("0.9.0"))
	c.SetClass("{values: {OLD_IMAGE: missing}, rollout: {progressDeadline: 8s}}")
	c.Await(a, Stalled(api.ReasonRolledBack))
	annotate(c, c.Class(), api.ReconcileAnnotation, "now")
	c.AwaitClass(Ready, UpToDate)
}

func TestANewContextDoesNotStartOnUnprovenSharedWorkloads(t *testing.T) {
	c := parallel(t, "unproven")
	c.Publish("1.0.0", Workload{}.String(), sharedRole("get"))
	c.Publish("1.1.0", Workload{}.String(), sharedRole("get"), sharedWorkload("missing"))
	c.Channel("stable", "1.0.0")
	c.SetClass("rollout: {}")
	c.AwaitClass(Ready)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Is(api.ConditionReconciling, true, api.ReasonWaitingForShared))
	c.Await(c.Tenant("a", ""), Runs("1.0.0"), Waits(api.ReasonWaitingForShared))
}

func TestACrashWithNoWayBackEndsOnceThePodStaysUp(t *testing.T) {
	c := parallel(t, "outlast")
	a := fleet(c, "rollout: {waves: [{name: all, soak: 1h}]}", "a")[0]
	annotate(c, c.Pod(a), standin.Crash, `"1"`)
	c.Await(a, Stalled(api.ReasonSoakFailed, "crashed", "no earlier revision"))
	c.SetClass("rollout: {waves: [{name: all, soak: 1s}]}")
	c.Await(a, Runs("1.0.0"))
}
