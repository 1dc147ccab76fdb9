package integration_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// whileDown kills the operator, and starts it again after the given work.
func whileDown(c *Case, work func()) {
	c.T.Helper()
	c.KillOperator()
	defer func() { c.Must(c.StartOperator(c.T.Context())) }()
	work()
}

// recordRequests gives a function that lists the operator's requests since this call, but for
// Events and watches.
func recordRequests(c *Case) func() []testcluster.Request {
	// The log's length would not do: a write can be read before it is logged.
	since := time.Now()
	return func() []testcluster.Request {
		requests, err := c.Requests(testcluster.OperatorUser)
		c.Must(err)
		return slices.DeleteFunc(requests, func(r testcluster.Request) bool {
			return r.Time.Before(since) || r.Resource == "events" || r.Verb == "watch"
		})
	}
}

// drainQueue returns once a Context that was created after all others has come up. The operator
// has then been through all that it had queued.
func drainQueue(c *Case, name string) {
	c.T.Helper()
	marker := world.Case(c.T, name)
	marker.Release("1.0.0")
	marker.SetClass("")
	marker.Await(marker.Tenant("a", ""), Runs("1.0.0"))
	marker.AwaitClass(Ready, counts(marker, 1))
}

// counts wants a class whose status has caught up with its Contexts.
func counts(c *Case, ready int32) Want {
	return func(State) bool {
		class, sum := c.Class(), int32(0)
		c.Must(c.Get(class))
		for _, count := range class.Status.Versions {
			sum += count.Contexts
		}
		return sum == ready
	}
}

func TestQuietWhenIdleAndAfterARestart(t *testing.T) {
	c := world.Case(t, "quiet")
	c.Publish("0.9.0", Workload{Container: "misspelt: true"}.String())
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, ThingCRD(""), sharedRole("get"),
		sharedWorkload("good"))
	c.Publish("1.1.0", Workload{}.String())
	c.Channel("stable", "1.0.0")
	c.Channel("beta", "1.1.0") // which nobody runs
	c.SetClass("{channels: [stable, beta], rollout: {waves: [" + canaryWave + "]}}")
	states := map[string]string{
		"canary":   "",
		"paused":   "paused: true",
		"unknown":  "version: 0.1.0",
		"refused":  "version: 0.9.0",
		"windowed": `windows: [{kind: deny, start: "2020-01-01T00:00:00Z", end: "2999-01-01T00:00:00.5Z"}]`,
	}
	for name := range states {
		c.Await(c.Tenant(name, ""), Runs("1.0.0"))
	}
	for name, spec := range states {
		c.Tenant(name, spec)
	}
	c.Await("quiet-paused", Paused)
	c.Await("quiet-windowed", Paused)
	c.Await("quiet-unknown", Stalled(api.ReasonVersionNotFound))
	c.Await("quiet-refused", Stalled(api.ReasonObjectRefused))
	c.AwaitClass(Ready, counts(c, 5))
	drainQueue(c, "marker1")

	requests := recordRequests(c)
	c.Patch(c.Class(), "metadata: {labels: {look: again}}")
	drainQueue(c, "marker2")
	whileDown(c, func() {})
	drainQueue(c, "marker3")
	for _, request := range requests() {
		// The stored package and settings are read once for the class, and a refusal is tried again slowly.
		perClass := request.Verb == "get" && request.Resource == "secrets"
		if strings.Contains(request.URI, "quiet") && !perClass && !request.DryRun {
			t.Errorf("with nothing changed: %s", request)
		}
	}
}

func TestASwapGoesOnAfterAKillWithoutItsSource(t *testing.T) {
	c := world.Case(t, "killed")
	a := running(c, "")
	pod := c.Pod(a)
	annotate(c, pod, standin.HoldTermination, `"true"`)
	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Is(api.ConditionReconciling, true, api.ReasonSwapping))
	whileDown(c, func() {
		c.Must(os.RemoveAll(filepath.Join(c.Channels, c.Name)))
		annotate(c, pod, standin.HoldTermination, "null")
	})
	c.Await(a, Runs("1.1.0"))
	c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonSourceUnavailable))

	c.Delete(deploymentOf(c, a))
	c.AwaitEvent(a, "Repaired")
	c.Await(c.Tenant("b", ""), Runs("1.1.0"))
}

func TestARestoredContextFindsItsObjects(t *testing.T) {
	c := world.Case(t, "restored")
	a := running(c, "")
	pod := c.Pod(a)
	whileDown(c, func() {
		for _, object := range []client.Object{c.ContextIn(a), c.Class()} {
			c.Delete(object)
			c.Patch(object, "metadata: {finalizers: null}")
		}
		c.SetClass("")
		c.SetContext(a, "version: 1.0.0")
	})
	c.Await(a, Runs("1.0.0"))
	c.StillRuns(a, pod)
	c.Delete(c.ContextIn(a))
	awaitNothingLeft(c, a)
}

func TestLostRecordsRestartNothingAndSkipNoWave(t *testing.T) {
	c := world.Case(t, "lost")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, sharedRole("get"))
	c.Channel("stable", "1.0.0")
	c.SetClass(`rollout: {waves: [{name: all, approval: Manual}]}`)
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	c.Publish("1.1.0", Workload{}.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(a, Waits(api.ReasonWaitingForApproval))
	pod := c.Pod(a)

	whileDown(c, func() {
		for _, name := range blobsOf(c) {
			c.Delete(c.Named("v1", "Secret", "stagger-system", name))
		}
		c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "class.CLASS"))
		c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+a))
	})
	c.Eventually(func() error {
		record := &corev1.ConfigMap{}
		record.Namespace, record.Name = "stagger-system", "context.lost."+a
		if err := c.Get(record); err != nil || !strings.Contains(fmt.Sprint(record.Data), `"lastKnownGood"`) {
			return errors.Join(fmt.Errorf("the record is not whole again: %v", record.Data), err)
		}
		return nil
	})
	c.Sync(a)
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonWaitingForApproval))
	c.StillRuns(a, pod)
	c.Delete(c.ContextIn(a))
	awaitNothingLeft(c, a)
}
