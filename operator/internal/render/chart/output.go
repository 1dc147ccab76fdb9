package chart

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/render"
)

// maxOutputBytes is the limit of a plain package too.
const maxOutputBytes = 64 << 20

func (j *job) output(s *sorted) (*render.Output, error) {
	output := &render.Output{Warnings: slices.Concat(j.builder.warnings(), s.warnings)}
	// With a problem, comparisons would only find it again.
	if len(s.problems) == 0 {
		output.ForEachTenant = j.Variant.Namespace == "" && !j.substitutionHolds(s)
		output.Altered = j.followValues(s)
	}
	if !j.isVariant() {
		output.Cluster, output.SharedHashes = j.Cluster, s.hashes
	}
	size, toPlaceholders := 0, j.toPlaceholders()
	manifests := func(objects []object) (manifests []render.Manifest) {
		for _, o := range objects {
			sameName := s.sameName[o.key()]
			if !o.isCRD() { // The placeholders of a CRD are never filled, so it needs no escapes.
				o = o.mapText(toPlaceholders)
			}
			data, _ := json.Marshal(o.Object) // It was decoded from JSON.
			size += len(data)
			manifests = append(manifests, render.Manifest{Origin: o.origin, Object: data, SameName: sameName})
		}
		return manifests
	}
	output.Shared, output.PerNamespace = manifests(s.shared), manifests(s.perNamespace)
	if size > maxOutputBytes {
		return nil, fmt.Errorf("it renders to more than %d MiB; turn parts of it off", maxOutputBytes>>20)
	}
	return output, nil
}
