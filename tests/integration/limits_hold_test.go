package integration_test

import (
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestAResumeDoesNotStartAnExcludedPin(t *testing.T) {
	c := parallel(t, "voidpin")
	c.Release("1.0.0", "1.1.0", "1.2.0", "1.3.0")
	c.SetClass("")
	running, paused := c.Tenant("running", "version: 1.1.0"), c.Tenant("paused", "version: 1.1.0")
	c.Await(running, Runs("1.1.0"))
	c.Await(paused, Runs("1.1.0"))
	c.SetContext(paused, "{version: 1.1.0, paused: true}")
	c.Await(paused, Paused)

	c.SetClass(`allowedVersions: "!=1.1.0"`)
	c.Await(running, Runs("1.2.0"), Noted(`spec.version "1.1.0" is not in force`), Waits(api.ReasonVersionNotAllowed))
	c.SetClass(`allowedVersions: ">=2"`)
	c.AwaitClass()
	c.SetContext(paused, "version: 1.1.0")
	c.Await(paused, Stalled(api.ReasonVersionNotAllowed, "does not start again"))
	if len(c.Pods(paused)) > 0 {
		t.Fatal("the excluded version runs again")
	}

	c.SetClass(`allowedVersions: "<1.1.0"`)
	c.Await(paused, Runs("1.0.0"))
	ranVersions(c, paused, "1.1.0", "1.0.0")
}

func TestAPauseOutlastsAClassThatIsDeletedByForce(t *testing.T) {
	c := parallel(t, "forcedpause")
	a := running(c, "")
	c.SetClass("paused: true")
	c.Await(a, Paused)
	c.Delete(c.Class())
	c.Patch(c.Class(), "metadata: {finalizers: null}")
	c.Await(a, Paused, Stalled(api.ReasonClassNotFound, "does not start without it"))
	c.Sync(a)
	if *deploymentOf(c, a).Spec.Replicas != 0 {
		t.Fatal("the controller was started")
	}

	c.SetClass("")
	c.Await(a, Runs("1.0.0"))
}
