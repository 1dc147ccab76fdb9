package queue

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// KeyOf gives an object's key.
func KeyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// NameKey gives the key of an object that has no namespace, such as a class or a Namespace.
func NameKey(name string) types.NamespacedName { return types.NamespacedName{Name: name} }

// PerKey holds what a reconciler keeps between passes. None of it is needed after a restart.
// A value is used by one pass at a time, as a queue never hands out a key twice.
type PerKey[T any] struct{ values sync.Map }

// Of gives the key's value, which starts as the zero value.
func (m *PerKey[T]) Of(key types.NamespacedName) *T {
	stored, known := m.values.Load(key)
	if !known {
		stored, _ = m.values.LoadOrStore(key, new(T))
	}
	value, _ := stored.(*T)
	return value
}

// Forget drops the key's value.
func (m *PerKey[T]) Forget(key types.NamespacedName) { m.values.Delete(key) }
