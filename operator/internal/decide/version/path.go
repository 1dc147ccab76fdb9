package version

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// PathObstacle applies a package's upgradeFrom and downgradeTo to a swap.
func PathObstacle(catalog record.Catalog, from, to string) *conditions.Obstacle {
	if from == "" || from == to {
		return nil
	}
	up := channel.Compare(to, from) > 0
	limit := catalog.Packages[from].DowngradeTo
	bound := to
	words := "version %[1]s can go back only to %[3]s, not to %[2]s"
	if up {
		limit = catalog.Packages[to].UpgradeFrom
		bound = from
		words = "version %[2]s can be reached only from %[3]s, not from %[1]s"
	}
	// The package was refused if its range cannot be read.
	permitted, _ := channel.ParseRange(limit)
	if limit == "" || permitted.Contains(bound) {
		return nil
	}

	known := slices.Clone(catalog.Versions)
	for _, versions := range catalog.Channels {
		known = append(known, versions...)
	}
	between := slices.DeleteFunc(known, func(version string) bool {
		return !permitted.Contains(version) || channel.Compare(version, from)*channel.Compare(version, to) >= 0
	})
	cure := "no version in the source lies between them"
	switch {
	case len(between) > 0 && up:
		cure = "pin version " + slices.MaxFunc(between, channel.Compare) + " first"
	case len(between) > 0:
		cure = "pin version " + slices.MinFunc(between, channel.Compare) + " first"
	}
	return conditions.Stall(v1alpha1.ReasonUpgradePathRefused, fmt.Sprintf(words, from, to, limit)+"; "+cure)
}
