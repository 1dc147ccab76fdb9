// Package store keeps Stagger's records and the packages in use in the operator's namespace.
package store

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

const (
	// recordLabel holds the kind of record. The labels of applied objects are kept off the store,
	// so that no watch for those sees it.
	recordLabel = "stagger.dev/record"
)

// Stored is a record as it was read. Saving over it fails if the record has changed since.
type Stored[T any] struct {
	Owner inventory.Owner
	// Value is nil if there is no record, or it cannot be read.
	Value   *T
	uid     types.UID
	version string
}

// ResourceVersion is empty if there is no record.
func (s Stored[T]) ResourceVersion() string { return s.version }

// Records are ConfigMaps called <kind>.<class> or <kind>.<class>.<namespace>. They have no owner
// reference, so they outlive a restore that gives their Context a new UID.
type Records[T any] struct {
	*cache.Cache[Stored[T]]
	client          client.Client
	namespace, kind string
}

// Migration reads a record of format v1. It is stored as v2 when it is next saved.
type Migration[T any] func(data []byte) (*T, error)

// NewRecords gives the records of one kind. onChange gets nil for an absent record.
func NewRecords[T any](
	c client.Client,
	namespace, kind string,
	fromV1 Migration[T],
	onChange func(owner inventory.Owner, before, after *T),
) *Records[T] {
	return &Records[T]{client: c, namespace: namespace, kind: kind, Cache: cache.New(cache.Options[Stored[T]]{
		Object: &corev1.ConfigMap{}, List: &corev1.ConfigMapList{},
		Filter: []client.ListOption{client.InNamespace(namespace), client.MatchingLabels{recordLabel: kind}},
		Reduce: func(object client.Object) *Stored[T] { return decode(object, fromV1) },
		Groups: func(stored *Stored[T]) []string { return []string{stored.Owner.Class} },
		OnChange: func(before, after *Stored[T]) {
			switch {
			case before == nil:
				onChange(after.Owner, nil, after.Value)
			case after == nil:
				onChange(before.Owner, before.Value, nil)
			default:
				onChange(after.Owner, before.Value, after.Value)
			}
		},
	})}
}

func decode[T any](object client.Object, fromV1 Migration[T]) *Stored[T] {
	configMap, _ := object.(*corev1.ConfigMap)
	stored := &Stored[T]{uid: configMap.UID, version: configMap.ResourceVersion}
	_, owner, _ := strings.Cut(configMap.Name, ".")
	stored.Owner.Class, stored.Owner.Namespace, _ = strings.Cut(owner, ".")
	// A damaged record counts as a lost one, which is rebuilt from the cluster.
	stored.Value, _ = decodeRecord(configMap, fromV1)
	return cache.Compact(stored)
}

func (r *Records[T]) name(owner inventory.Owner) string {
	return strings.TrimSuffix(r.kind+"."+owner.Class+"."+owner.Namespace, ".")
}

// Load gives an owner's record.
func (r *Records[T]) Load(owner inventory.Owner) Stored[T] {
	if stored := r.Get(r.namespace, r.name(owner)); stored != nil {
		return *stored
	}
	return Stored[T]{Owner: owner}
}

// Save writes value in place of what was loaded.
func (r *Records[T]) Save(ctx context.Context, loaded Stored[T], value *T) (Stored[T], error) {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.namespace, Name: r.name(loaded.Owner), ResourceVersion: loaded.version,
			Labels: map[string]string{recordLabel: r.kind},
		},
	}
	err := encodeRecord(configMap, value)
	if err != nil {
		return loaded, fmt.Errorf("saving record %s: %w", configMap.Name, err)
	}
	if loaded.version == "" {
		err = r.client.Create(ctx, configMap)
	} else {
		err = r.client.Update(ctx, configMap)
	}
	if apierrors.IsAlreadyExists(err) {
		// If its label was taken off, the watch would never bring it.
		relabel := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, recordLabel, r.kind)
		if r.client.Patch(ctx, configMap, client.RawPatch(types.MergePatchType, relabel)) == nil {
			r.Put(configMap)
		}
	}
	if err != nil {
		return loaded, fmt.Errorf("saving record %s: %w", configMap.Name, err)
	}
	return *r.Put(configMap), nil
}

// Delete removes what was loaded.
func (r *Records[T]) Delete(ctx context.Context, loaded Stored[T]) error {
	if loaded.version == "" {
		return nil
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name(loaded.Owner)}}
	err := r.client.Delete(ctx, configMap, client.Preconditions{ResourceVersion: &loaded.version})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting record %s: %w", configMap.Name, err)
	}
	r.Forget(r.namespace, configMap.Name, loaded.uid)
	return nil
}
