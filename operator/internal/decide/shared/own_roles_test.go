package shared

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func TestNoOwnRoleGoesWhileACopyMayBeBoundToIt(t *testing.T) {
	versions, settings := []string{"3.0.0", "2.0.0", "1.0.0"}, []string{"bbbbbbbbb", "aaaaaaaaa"}
	packages := map[string][]string{}
	for _, version := range versions {
		own := strings.Replace(role("get"), "name: role", "name: role-SETTINGS"+version[:1], 1)
		packages[version] = []string{role("get"), own}
	}
	roleOf := func(revision record.Revision) string { return "role-" + revision.Settings + revision.Version[:1] }
	for seed := range uint64(100) {
		random, c := rand.New(rand.NewPCG(seed, 0)), newCluster(t, packages)
		c.Settings = settings
		c.release(versions...)
		pick := func() record.Revision {
			version := versions[random.IntN(len(versions))]
			return record.Revision{
				Version:  version,
				Digest:   version,
				Settings: settings[random.IntN(2)],
				OwnRoles: true,
			}
		}
		var bound []record.Revision
		for step := range 30 {
			switch random.IntN(5) {
			case 0:
				c.Upcoming = []record.Revision{pick()}
			case 1, 2:
				if len(c.Upcoming) > 0 && slices.Contains(c.State.OwnRoles, roleOf(c.Upcoming[0])) {
					c.InUse, c.Upcoming, c.Rebinding = c.Upcoming, nil, true
				}
			case 3:
				bound, c.Rebinding = c.InUse, false
			default:
				c.AllReported = !c.AllReported
			}
			c.pass()
			for _, revision := range slices.Concat(bound, c.InUse, c.Upcoming) {
				key := inventory.Key{GroupKind: c.object("role").Key().GroupKind, Name: roleOf(revision)}
				if c.objects[key] == nil {
					t.Fatalf("seed %d, step %d: %s is missing", seed, step, roleOf(revision))
				}
			}
		}
		c.InUse, c.Upcoming, c.Rebinding, c.AllReported = nil, nil, false, true
		c.pass()
		if len(c.objects) != 2 || c.State.SpareRoles || c.pass() != "" {
			t.Fatalf("seed %d: %v are left, and only the head's should be", seed, slices.Collect(maps.Keys(c.objects)))
		}
	}
}
