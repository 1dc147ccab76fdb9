package shared

import (
	"bytes"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// This file reduces the differences between two CRDs to the little that Next needs, so that a pass
// never holds more than a few decoded CRDs.

type definition = apiextensionsv1.CustomResourceDefinition

// Comparison is how a wanted CRD differs from the live one.
type Comparison struct {
	// Obstacle is set if the wanted CRD cannot be read.
	Obstacle *conditions.Obstacle
	Kind     string
	// Lacks lists what the wanted CRD has and the live one does not. Stricter is true if the live
	// one may refuse or drop anything that the wanted one takes.
	Lacks    []Loss
	Stricter bool
	// ConvertsOtherwise is true if they differ in how, or where, their objects are converted.
	ConvertsOtherwise bool
	// Changes are those that writing the wanted CRD would make. They are filled if HasDependents.
	Changes       []Change
	HasDependents bool
}

// Loss is something that one form of a CRD has and another lacks.
type Loss struct{ CRD, ID, Message string }

// Change is a change of a CRD that can do harm, with the first objects and Contexts that it would harm.
type Change struct {
	Loss
	Cure              string
	Impossible        bool
	Objects, Contexts []string
}

// Compare gives a Comparison without dependents.
func Compare(live, wanted *definition) Comparison {
	changes := crdcheck.Compare(wanted, live)
	return Comparison{
		Kind: live.Spec.Names.Kind, Lacks: lossesIn(changes), Stricter: len(changes) > 0,
		ConvertsOtherwise: converterOf(live) != converterOf(wanted),
	}
}

// converterOf gives the address of a CRD's conversion webhook, or "".
func converterOf(crd *definition) string {
	conversion := crd.Spec.Conversion
	if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return ""
	}
	config := conversion.Webhook.ClientConfig
	if service := config.Service; service != nil {
		return fmt.Sprintf("%s.%s:%d%s",
			service.Name, service.Namespace, ptr.Deref(service.Port, 443), ptr.Deref(service.Path, ""))
	}
	return ptr.Deref(config.URL, "")
}

// WithDependents adds the changes, and what depends on each by its id.
func (c Comparison) WithDependents(changes []crdcheck.Change, objects, contexts map[string][]string) Comparison {
	c.HasDependents = true
	for _, change := range changes {
		c.Changes = append(c.Changes, Change{
			Loss{change.CRD, change.ID, change.Message},
			change.Cure,
			change.Impossible(),
			objects[change.ID],
			contexts[change.ID],
		})
	}
	return c
}

func lossesIn(changes []crdcheck.Change) (losses []Loss) {
	for _, change := range changes {
		if change.TakesAway() {
			losses = append(losses, Loss{change.CRD, change.ID, change.Message})
		}
	}
	return losses
}

// Lacking lists what the CRDs of a newer version lack of an older one's.
func Lacking(older, newer Version) (losses []Loss) {
	for _, was := range older.CRDs {
		i := slices.IndexFunc(newer.CRDs, func(crd CRD) bool { return crd.Name == was.Name })
		if i < 0 || bytes.Equal(was.JSON, newer.CRDs[i].JSON) {
			continue
		}
		before, beforeErr := was.Decode()
		if after, err := newer.CRDs[i].Decode(); beforeErr == nil && err == nil {
			losses = append(losses, lossesIn(crdcheck.Compare(before, after))...)
		}
	}
	return losses
}

// Controller is a Context of any class of the package.
type Controller struct {
	Owner    inventory.Owner
	Revision record.Revision
	Request  record.Request
	// CRDs are those that its version was written for.
	CRDs []CRD
}

// HarmedContexts names, by the id of each change, the Contexts whose controller would lose what it
// was written for if a CRD became next. Those that follow on to the new version count only if they
// would be left with no version of the CRD at all, or every removal would block the upgrade that
// ends the need for it.
func (o *Observed) HarmedContexts(controllers []Controller, next *definition, version string) map[string][]string {
	type lost struct {
		losses    []Loss
		noVersion bool
	}
	names, byPackage := map[string][]string{}, map[[2]string]lost{}
	for _, controller := range controllers {
		if channel.Compare(controller.Revision.Version, version) >= 0 {
			continue
		}
		key := [2]string{controller.Owner.Class, controller.Revision.Digest}
		if _, known := byPackage[key]; !known {
			byPackage[key] = lost{}
			if i := slices.IndexFunc(controller.CRDs, func(crd CRD) bool { return crd.Name == next.Name }); i >= 0 {
				if own, err := controller.CRDs[i].Decode(); err == nil {
					byPackage[key] = lost{lossesIn(crdcheck.Compare(own, next)), !shareServedVersion(own, next)}
				}
			}
		}
		found := byPackage[key]
		if len(found.losses) > 0 &&
			(found.noVersion || controller.Owner.Class != o.Class.Name || o.staysBehind(controller.Request, version)) {
			for _, loss := range found.losses {
				names[loss.ID] = append(names[loss.ID], controller.Owner.Namespace+"/"+controller.Owner.Class)
			}
		}
	}
	for _, list := range names {
		slices.Sort(list)
	}
	return names
}

func shareServedVersion(a, b *definition) bool {
	return slices.ContainsFunc(a.Spec.Versions, func(one apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return one.Served &&
			slices.ContainsFunc(b.Spec.Versions, func(other apiextensionsv1.CustomResourceDefinitionVersion) bool {
				return other.Served && other.Name == one.Name
			})
	})
}

// staysBehind reports whether a Context's pin or channel keeps it from following on to a version.
func (o *Observed) staysBehind(request record.Request, version string) bool {
	wanted, err := channel.ParseRange(request.Version)
	if _, exact := wanted.Exact(); err != nil || !wanted.Contains(version) {
		return true
	} else if exact {
		return false
	}
	return !slices.Contains(o.Record.Catalog.Channels[request.Channel], version)
}
