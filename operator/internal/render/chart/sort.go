package chart

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// sorted is a tenant's release, divided by what another tenant's has in its place.
type sorted struct {
	// all is the tenant's release, but for what patches delete. shared also has the objects of the shared release.
	all, shared, perNamespace []object
	// sameName has the keys of the per-namespace objects that have one name for all tenants.
	sameName map[string]bool
	problems []problem
}

// sort renders and compares. A switch, if given, is set in the release that its problem came from.
func (j *job) sort(tried *valueSwitch) (*sorted, error) {
	forTenants, forShared := tried.values(false), tried.values(true)
	other := firstSample
	if j.tenant() == other {
		other = shortSample
	}
	own, err := j.buildTenant(input{namespace: j.tenant(), extra: forTenants})
	if err != nil {
		return nil, err
	}
	again, err := j.buildTenant(input{namespace: j.tenant(), extra: forTenants})
	if err != nil {
		return nil, err
	}
	others, err := j.buildTenant(input{namespace: other, extra: forTenants})
	if err != nil {
		return nil, err
	}
	s := &sorted{all: j.withoutDeleted(own.objects, j.tenant()), sameName: map[string]bool{}, problems: own.lookups}
	repeated, theirs := byKey(again.objects), byKey(others.objects)
	for _, o := range own.objects {
		counterpart, sameName := theirs[o.key()]
		fault := faultOf(o, repeated)
		differs := sameName && !o.equal(counterpart)
		if fault == nil && (o.isCRD() && !sameName || differs && !differOnlyInSubjects(o, counterpart)) {
			fault = problemWith(o, causeDiffers, difference(o, counterpart))
		}
		if fault != nil && !j.Settings.Deletes(o.Unstructured, j.Version, j.tenant()) {
			s.problems = append(s.problems, *fault)
			if o.isCRD() || fault.cause != causeRandom {
				continue // What follows from a random field is still worth checking.
			}
		}
		if o.isCRD() || (sameName && !differs) {
			s.shared = append(s.shared, o)
		} else {
			s.perNamespace, s.sameName[o.key()] = append(s.perNamespace, o), sameName
		}
	}
	if j.isVariant() {
		j.compareWithClass(s)
		return s, nil
	}
	return s, j.addSharedRelease(s, forShared)
}

// withoutDeleted leaves out what the class's patches delete, so that it spoils no comparison.
func (j *job) withoutDeleted(objects []object, tenant string) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool {
		return j.Settings.Deletes(o.Unstructured, j.Version, tenant)
	})
}

// faultOf finds what is wrong with an object whoever it is for.
func faultOf(o object, repeated map[string]object) *problem {
	if hooks := o.hooks(); len(hooks) > 0 {
		return problemWith(o, causeHook, strings.Join(hooks, ", "))
	}
	if again, found := repeated[o.key()]; !found || !o.equal(again) {
		return problemWith(o, causeRandom, difference(o, again))
	}
	return nil
}

func difference(o, other object) string {
	if other.Unstructured == nil {
		return "metadata.name"
	}
	path := cmp.Or(firstDifference(o.Object, other.Object), firstDifference(other.Object, o.Object))
	return strings.TrimPrefix(path, ".")
}

func differOnlyInSubjects(a, b object) bool {
	if a.kind().String() != "ClusterRoleBinding.rbac.authorization.k8s.io" {
		return false
	}
	left, right := maps.Clone(a.Object), maps.Clone(b.Object)
	delete(left, "subjects")
	delete(right, "subjects")
	return reflect.DeepEqual(left, right)
}

// compareWithClass refuses a variant that wants other shared objects than the class has.
func (j *job) compareWithClass(s *sorted) {
	for _, o := range s.shared {
		if j.SharedHashes[o.key()] != inventory.Hash(o.Object) &&
			!j.Settings.Deletes(o.Unstructured, j.Version, j.tenant()) {
			s.problems = append(s.problems, *problemWith(o, causeChangesShared, ""))
		}
	}
	s.shared = nil
}

func (j *job) addSharedRelease(s *sorted, extra map[string]any) error {
	built, err := j.buildShared(extra)
	if err != nil {
		return err
	}
	again, err := j.buildShared(extra)
	if err != nil {
		return err
	}
	problems, repeated, ofTenants := built.lookups, byKey(again.objects), byKey(s.shared)
	for _, o := range built.objects {
		fault := faultOf(o, repeated)
		counterpart, inBoth := ofTenants[o.key()]
		if fault == nil && inBoth && !o.equal(counterpart) {
			fault = problemWith(o, causeInBoth, difference(o, counterpart))
		}
		if fault != nil && !j.Settings.Deletes(o.Unstructured, j.Version, j.tenant()) {
			problems = append(problems, *fault)
		} else if !inBoth {
			s.shared = append(s.shared, o)
		}
	}
	for _, p := range problems {
		p.inShared = true
		s.problems = append(s.problems, p)
	}
	return nil
}

func (s *sorted) hasWorkload() bool {
	return slices.ContainsFunc(s.perNamespace, func(o object) bool { return inventory.IsWorkload(o.kind()) })
}
