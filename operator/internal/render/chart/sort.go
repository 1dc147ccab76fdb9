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
	// hashes has, by key, that of each shared object in the form in which all tenants agree.
	hashes map[string]string
	// varying has the problem of each CRD that differs by tenant, for the case that no shared release has it.
	varying  map[string]problem
	problems []problem
	warnings []string
}

func (s *sorted) share(stored, compared object) {
	s.shared, s.hashes[stored.key()] = append(s.shared, stored), inventory.Hash(compared.Object)
}

// sort renders and compares. A switch, if given, is set in the release that its problem came from.
func (j *job) sort(tried *valueSwitch) (*sorted, error) {
	forTenants, forShared := tried.values(false), tried.values(j.Settings.HasSharedValues())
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
	s := &sorted{
		all: own.withoutDeleted(), problems: own.lookups,
		sameName: map[string]bool{}, hashes: map[string]string{}, varying: map[string]problem{},
	}
	repeated, theirs := byKey(again.objects), byKey(others.objects)
	for _, o := range own.objects {
		counterpart, sameName := theirs[o.key()]
		differs := sameName && !o.equal(counterpart)
		deleted, fault, compared := own.Deletes(o.Unstructured), own.faultOf(o, repeated), o
		if fault == nil && !deleted && (o.isCRD() && !sameName || differs && !differOnlyInSubjects(o, counterpart)) {
			if o.isCRD() && j.Settings.HasSharedRelease() {
				// It names the namespace of a webhook or of its certificate, which is right in that release.
				s.varying[o.key()] = *problemWith(o, causeDiffers, difference(o, counterpart))
				continue
			}
			o, compared, fault = j.agree(o, counterpart)
			differs = false
		}
		if fault != nil && !deleted {
			s.problems = append(s.problems, *fault)
			if o.isCRD() || fault.cause != causeRandom {
				continue // What follows from a random field is still worth checking.
			}
		}
		if o.isCRD() || (sameName && !differs) {
			s.share(o, compared)
		} else {
			s.perNamespace, s.sameName[o.key()] = append(s.perNamespace, o), sameName
		}
	}
	if j.isVariant() {
		j.compareWithClass(s, own)
		return s, nil
	}
	return s, j.addSharedRelease(s, forShared)
}

// withoutDeleted leaves out what the class's patches delete, so that it spoils no comparison.
func (r *release) withoutDeleted() []object {
	return slices.DeleteFunc(slices.Clone(r.objects), func(o object) bool { return r.Deletes(o.Unstructured) })
}

// faultOf finds what is wrong with an object whoever it is for.
func (r *release) faultOf(o object, repeated map[string]object) *problem {
	if hooks := o.hooks(); len(hooks) > 0 && len(r.patched(o).hooks()) > 0 {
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

// differOnlyInSubjects is true for a ClusterRoleBinding that each copy needs for itself. Its labels may differ too.
func differOnlyInSubjects(a, b object) bool {
	return a.kind().String() == "ClusterRoleBinding.rbac.authorization.k8s.io" &&
		reflect.DeepEqual(a.Object["roleRef"], b.Object["roleRef"]) &&
		!reflect.DeepEqual(a.Object["subjects"], b.Object["subjects"])
}

// compareWithClass refuses a variant that wants other shared objects than the class has.
func (j *job) compareWithClass(s *sorted, own *release) {
	for _, o := range s.shared {
		if j.SharedHashes[o.key()] != s.hashes[o.key()] && !own.Deletes(o.Unstructured) {
			s.problems = append(s.problems, *problemWith(o, causeChangesShared, ""))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.varying)) {
		if _, shared := j.SharedHashes[key]; !shared {
			s.problems = append(s.problems, s.varying[key])
		}
	}
	s.shared = nil
}

func (s *sorted) hasWorkload() bool {
	return slices.ContainsFunc(s.perNamespace, func(o object) bool { return inventory.IsWorkload(o.kind()) })
}
