package windows_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/app"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// Both listings see the same source, so nothing in them tells that the fetch in between was misled.
func TestASourceThatIsAwayOnlyBetweenTwoListings(t *testing.T) {
	c, clock := alone(t, "blip", at("2027-01-08T12:00:00Z"), app.Options{})
	c.Release("1.0.0")
	c.Publish("0.9.0", Workload{}.String())
	c.Publish("0.8.0", Workload{}.String())
	c.SetClass("source: {path: CLASS, interval: 1h}")
	for _, blip := range []struct{ version, away, reason string }{
		{"0.9.0", "", v1alpha1.ReasonVersionNotFound},
		{"0.8.0", "packages/blip/0.8.0/manifest.yaml", v1alpha1.ReasonInvalidPackage},
	} {
		namespace := c.Tenant(blip.version[2:3], "")
		c.Await(namespace, Runs("1.0.0"))
		path := filepath.Join(c.Channels, c.Name, blip.away)
		c.Must(os.Rename(path, path+".away"))
		c.SetContext(namespace, "version: "+blip.version)
		c.Await(namespace, Stalled(blip.reason))

		c.Must(os.Rename(path+".away", path))
		clock.advance(time.Hour)
		c.Await(namespace, Runs(blip.version))
	}
}
