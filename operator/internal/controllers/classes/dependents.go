package classes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// harmsOf words each change of a CRD that something depends on and the admin has not accepted.
func (p *pass) harmsOf(ctx context.Context, current, next *apiextensionsv1.CustomResourceDefinition, version string) (harms []string, _ error) {
	changes := slices.DeleteFunc(crdcheck.Compare(current, next), func(change crdcheck.Change) bool {
		return !change.Impossible() && slices.Contains(p.class.Spec.AcceptCRDChanges, change.ID)
	})
	if len(changes) == 0 {
		return nil, nil
	}
	objects, err := p.brokenObjects(ctx, current, changes)
	if err != nil {
		return nil, err
	}
	contexts := p.brokenContexts(ctx, next, version)
	for _, change := range changes {
		var dependents, cures []string
		if names := objects[change.ID]; len(names) > 0 {
			dependents = append(dependents, current.Spec.Names.Kind+" "+firstOf(names))
		}
		if len(dependents) > 0 || change.Impossible() {
			cures = append(cures, change.Cure)
		}
		if names := contexts[change.ID]; len(names) > 0 {
			dependents = append(dependents, "the older controller of Context "+firstOf(names))
			cures = append(cures, "move those Contexts to a version that does without it")
		}
		if len(cures) == 0 {
			continue
		}
		harm := fmt.Sprintf("CRD %s: %s", current.Name, change.Message)
		if len(dependents) > 0 {
			harm += "; this affects " + strings.Join(dependents, ", and ")
		}
		harm += "; " + strings.Join(cures, ", and ")
		if !change.Impossible() {
			harm += fmt.Sprintf(", or add %q to the class's acceptCRDChanges", change.ID)
		}
		harms = append(harms, harm+".")
	}
	return harms, nil
}

// firstOf is for a list that was cut one past the names to show.
func firstOf(names []string) string {
	if len(names) > policy.MaxNames {
		return strings.Join(names[:policy.MaxNames], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

// brokenObjects names, by the id of each change, the first objects that it would harm.
func (p *pass) brokenObjects(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, changes []crdcheck.Change) (map[string][]string, error) {
	byVersion := map[string][]crdcheck.Change{}
	for _, change := range changes {
		if change.ListVersion != "" {
			byVersion[change.ListVersion] = append(byVersion[change.ListVersion], change)
		}
	}
	names := map[string][]string{}
	for version, open := range byVersion {
		for next := ""; len(open) > 0; {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind + "List"})
			if err := p.Client.List(ctx, list, client.Limit(cache.PageSize), client.Continue(next)); err != nil {
				return nil, fmt.Errorf("listing the objects of CRD %s: %w", crd.Name, err)
			}
			for _, object := range list.Items {
				open = slices.DeleteFunc(open, func(change crdcheck.Change) bool {
					if change.Breaks(object.Object) {
						names[change.ID] = append(names[change.ID], strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"))
					}
					return len(names[change.ID]) > policy.MaxNames
				})
			}
			if next = list.GetContinue(); next == "" {
				break
			}
		}
	}
	return names, nil
}

// brokenContexts names, by the id of each change, the Contexts whose controller would lose what it
// was written for. Those that follow on to the new version count only if they would be left with
// no version of the CRD at all, or every removal would block the upgrade that ends the need.
func (p *pass) brokenContexts(ctx context.Context, next *apiextensionsv1.CustomResourceDefinition, version string) map[string][]string {
	names := map[string][]string{}
	losses := map[[2]string]loss{}
	for _, class := range p.Classes.All() {
		if policy.Package(class) != policy.Package(p.class) {
			continue
		}
		for _, stored := range p.ContextRecords.Group(class.Name) {
			if stored.Value == nil || channel.Compare(stored.Value.Revision.Version, version) >= 0 {
				continue
			}
			key := [2]string{class.Name, stored.Value.Revision.Digest}
			if _, known := losses[key]; !known {
				losses[key] = p.lossOf(ctx, class.Name, stored.Value.Revision, next)
			}
			if len(losses[key].changes) > 0 && (losses[key].total || class.Name != p.class.Name || p.staysBehind(stored.Owner, stored.Value, version)) {
				for _, id := range losses[key].changes {
					names[id] = append(names[id], stored.Owner.Namespace+"/"+class.Name)
				}
			}
		}
	}
	for _, list := range names {
		slices.Sort(list)
	}
	return names
}

// loss is what a new CRD takes from the controller of one version.
type loss struct {
	changes []string
	// total is true if none of the versions that it knows stays served.
	total bool
}

func (p *pass) lossOf(ctx context.Context, class string, revision record.Revision, next *apiextensionsv1.CustomResourceDefinition) (lost loss) {
	template, err := p.Templates.Template(ctx, class, revision)
	if err != nil {
		return loss{} // nothing is known of a package that is gone
	}
	crds := template.CRDs()
	i := slices.IndexFunc(crds, func(crd render.CRD) bool { return crd.Name == next.Name })
	if i < 0 {
		return loss{}
	}
	own, err := decodeCRD(crds[i])
	if err != nil {
		return loss{}
	}
	for _, change := range crdcheck.Compare(own, next) {
		if takesAway(change) {
			lost.changes = append(lost.changes, change.ID)
		}
	}
	lost.total = !slices.ContainsFunc(own.Spec.Versions, func(old apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return old.Served && slices.ContainsFunc(next.Spec.Versions, func(kept apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return kept.Served && kept.Name == old.Name
		})
	})
	return lost
}

func (p *pass) staysBehind(owner inventory.Owner, stored *record.Context, version string) bool {
	request := stored.Request
	if last, reported := p.Rollouts.Report(owner); reported {
		request = last.Member.Request
	}
	wanted, err := channel.ParseRange(request.Version)
	if _, exact := wanted.Exact(); err != nil || !wanted.Contains(version) {
		return true
	} else if exact {
		return false
	}
	return !slices.Contains(p.next.Catalog.Channels[request.Channel], version)
}
