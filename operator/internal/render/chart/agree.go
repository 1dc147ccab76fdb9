package chart

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/render"
)

func (r *release) patched(o object) object { return object{r.Patched(o.Unstructured), o.origin} }

// agree looks for a form that two tenants can share of an object which has one name and differs between them.
// They agree if nothing differs once the class's patches have been applied, but for labels and annotations.
//
// stored is without those, and has yet to be patched. compared is patched, and so the same for every tenant.
func (j *job) agree(o, counterpart object) (stored, compared object, _ *problem) {
	if counterpart.Unstructured == nil {
		return o, o, problemWith(o, causeDiffers, difference(o, counterpart))
	}
	stored, compared, counterpart = o.copy(), j.ofShared.patched(o).copy(), j.ofShared.patched(counterpart).copy()
	for _, field := range []string{"labels", "annotations"} {
		own, theirs := compared.metadata(field), counterpart.metadata(field)
		keys := maps.Clone(own)
		maps.Copy(keys, theirs)
		for key := range keys {
			value, isOwn := own[key]
			if other, isTheirs := theirs[key]; isOwn && isTheirs && value == other {
				continue
			}
			for _, each := range []object{stored, compared, counterpart} {
				unstructured.RemoveNestedField(each.Object, "metadata", field, key)
			}
		}
		// In stored, an empty map stays, because a patch may add to it.
		for _, each := range []object{compared, counterpart} {
			if len(each.metadata(field)) == 0 {
				unstructured.RemoveNestedField(each.Object, "metadata", field)
			}
		}
	}
	if !compared.equal(counterpart) {
		return o, o, problemWith(o, causeDiffers, difference(compared, counterpart))
	}
	// What still names the tenant is patched away, but must not become a placeholder in a shared object.
	neutral := strings.NewReplacer(render.Instance(j.Settings.Class, firstSample), "tenant", firstSample, "tenant")
	return stored.mapText(neutral.Replace), compared, nil
}

func (o object) copy() object { return object{o.DeepCopy(), o.origin} }

// metadata gives the labels or the annotations, with each value as text, and never nil.
func (o object) metadata(field string) map[string]string {
	found, _, _ := unstructured.NestedNullCoercingStringMap(o.Object, "metadata", field)
	if found == nil {
		return map[string]string{}
	}
	return found
}
