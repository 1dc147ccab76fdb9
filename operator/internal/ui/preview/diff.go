package preview

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// WriteDiff prints a unified diff between two versions.
// It compares per-namespace objects only, since pinning changes no shared one.
func (j *Job) WriteDiff(ctx context.Context, out *bytes.Buffer, from, to string) error {
	from, err := j.versionToCompareWith(from)
	if err != nil {
		return err
	}
	to, err = j.resolve(to)
	if err != nil {
		return err
	}
	oldTemplate, oldObjects, err := j.render(ctx, from)
	if err != nil {
		return err
	}
	newTemplate, newObjects, err := j.render(ctx, to)
	if err != nil {
		return err
	}
	if err := j.checkPatches(ctx, to); err != nil {
		return err
	}
	j.warnOfRefusedSwap(from, to, oldTemplate.Spec(), newTemplate.Spec())

	oldTemplate.BindOwnRoles(oldObjects)
	newTemplate.BindOwnRoles(newObjects)
	before, after := renderedByName(oldObjects), renderedByName(newObjects)
	for _, name := range slices.Sorted(maps.Keys(renderedByName(slices.Concat(oldObjects, newObjects)))) {
		maskRenderedSecret(before[name], after[name])
		oldLabel, oldText, err := diffSide(from, name, before[name])
		if err != nil {
			return err
		}
		newLabel, newText, err := diffSide(to, name, after[name])
		if err != nil {
			return err
		}
		out.WriteString(udiff.Unified(oldLabel, newLabel, oldText, newText))
	}
	if out.Len() == 0 {
		j.warn("nothing changes in %s from %s to %s", j.tenant.Namespace, from, to)
	}
	return nil
}

// versionToCompareWith need not be allowed: leaving an excluded version is a usual reason to ask.
func (j *Job) versionToCompareWith(from string) (string, error) {
	if exact, err := channel.Canonical(cmp.Or(from, j.context.Status.CurrentVersion)); err == nil {
		return exact, nil
	}
	return j.resolve(from)
}

func (j *Job) warnOfRefusedSwap(from, to string, old, next channel.PackageSpec) {
	catalog := j.catalog()
	catalog.Packages = map[string]record.Package{
		from: {DowngradeTo: old.DowngradeTo}, to: {UpgradeFrom: next.UpgradeFrom},
	}
	if obstacle := version.PathObstacle(catalog, from, to); obstacle != nil {
		j.warn("the swap would be refused: %s", obstacle.Message)
	}
}

func renderedByName(objects []*unstructured.Unstructured) map[string]*unstructured.Unstructured {
	byName := map[string]*unstructured.Unstructured{}
	for _, obj := range objects {
		byName[path.Join(obj.GroupVersionKind().GroupKind().String(), obj.GetNamespace(), obj.GetName())] = obj
	}
	return byName
}

func diffSide(version, name string, obj *unstructured.Unstructured) (label, text string, err error) {
	if obj == nil {
		return "/dev/null", "", nil
	}
	data, err := toYAML(obj.Object)
	return fmt.Sprintf("%s/%s", version, name), string(data), err
}

// maskRenderedSecret hides the values of a Secret, but not which of them change. Either side may be
// nil. Rendering has folded stringData into data.
func maskRenderedSecret(before, after *unstructured.Unstructured) {
	valuesOf := func(obj *unstructured.Unstructured) map[string]any {
		if obj == nil || obj.GetAPIVersion() != "v1" || obj.GetKind() != "Secret" {
			return nil
		}
		// A Secret that was exported from a cluster repeats its values here.
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		values, _ := obj.Object["data"].(map[string]any)
		return values
	}
	old, next := valuesOf(before), valuesOf(after)
	changed := map[string]bool{}
	for key, value := range old {
		other, kept := next[key]
		changed[key] = kept && other != value
	}
	for side, values := range map[string]map[string]any{"*** (before)": old, "*** (after)": next} {
		for key := range values {
			values[key] = "***"
			if changed[key] {
				values[key] = side
			}
		}
	}
}
