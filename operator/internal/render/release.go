package render

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/render/budget"
	"github.com/stagger-operator/stagger/operator/internal/render/patch"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Release says what a class's patches and runOnce make of the objects in one release of a chart or a base. Sorting
// needs to know that, although patches are applied only later.
type Release struct {
	patcher *patcher
	runOnce []*patch.Matcher
}

// Release is for a tenant's release or, without a namespace, for the shared objects.
func (s Settings) Release(spec channel.PackageSpec, version, namespace string) (*Release, error) {
	declared, err := declare(spec.Values)
	if err != nil {
		return nil, err
	}
	patches, err := parsePatches(s)
	if err != nil {
		return nil, err
	}
	scope := s.sharedScope(declared, version)
	if namespace != "" {
		scope = s.namespaceScope(declared, version, namespace, nil)
	}
	scope.sample = true
	r := &Release{runOnce: make([]*patch.Matcher, len(s.RunOnce))}
	for i, target := range s.RunOnce {
		r.runOnce[i], err = scope.matcher(target)
		if err != nil {
			return nil, err
		}
	}
	r.patcher, err = newPatcher(patches, scope, nil)
	return r, err
}

// RunOnce gives the positions of the targets in runOnce that pick an object.
func (r *Release) RunOnce(obj *unstructured.Unstructured) (positions []int) {
	for i, m := range r.runOnce {
		if m.Matches(obj) {
			positions = append(positions, i)
		}
	}
	return positions
}

// Deletes reports whether a patch deletes an object.
func (r *Release) Deletes(obj *unstructured.Unstructured) bool {
	for i, p := range r.patcher.patches {
		if p.operations != nil || !r.patcher.matchers[i].Matches(obj) {
			continue
		}
		if body, err := p.mergeFor(obj.GroupVersionKind()); err == nil && body["$patch"] == "delete" {
			return true
		}
	}
	return false
}

// Patched gives an object as the patches leave it. If they delete it or do not fit it, it comes back as it is,
// and compiling deals with that.
func (r *Release) Patched(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if !r.patcher.targets(obj) {
		return obj
	}
	patched := obj.DeepCopy()
	r.patcher.scope.budget = budget.Budget{}
	if kept, _ := r.patcher.apply(patched); !kept {
		return obj
	}
	return patched
}
