package state

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Contexts is the cache of all Contexts.
type Contexts struct{ *cache.Cache[v1alpha1.Context] }

const byClass, byNamespace = "class/", "namespace/"

func newContexts(onChange func(before, after *v1alpha1.Context)) Contexts {
	return Contexts{cache.New(cache.Options[v1alpha1.Context]{
		Object: &v1alpha1.Context{}, List: &v1alpha1.ContextList{},
		Reduce: cache.Whole[v1alpha1.Context], OnChange: onChange,
		Groups: func(c *v1alpha1.Context) []string { return []string{byClass + c.Name, byNamespace + c.Namespace} },
	})}
}

// OfClass gives a class's Contexts, in no order.
func (c Contexts) OfClass(class string) []*v1alpha1.Context { return c.Group(byClass + class) }

// CountOfClass counts a class's Contexts without going through them.
func (c Contexts) CountOfClass(class string) int { return c.GroupSize(byClass + class) }

// InNamespace gives a namespace's Contexts, in no order.
func (c Contexts) InNamespace(namespace string) []*v1alpha1.Context {
	return c.Group(byNamespace + namespace)
}

// OwnerOf gives the owner that stands for the Context with that key.
func OwnerOf(key types.NamespacedName) inventory.Owner {
	return inventory.Owner{Class: key.Name, Namespace: key.Namespace}
}

// Orphans is the set of records whose Context was deleted without its finalizer.
type Orphans struct{ owners sync.Map }

// Add reports whether the owner is new to the set.
func (o *Orphans) Add(owner inventory.Owner) bool {
	_, known := o.owners.LoadOrStore(owner, true)
	return !known
}

// Delete takes an owner out.
func (o *Orphans) Delete(owner inventory.Owner) { o.owners.Delete(owner) }

// Has reports whether the owner is in the set.
func (o *Orphans) Has(owner inventory.Owner) bool {
	_, known := o.owners.Load(owner)
	return known
}

// Each calls do for every owner.
func (o *Orphans) Each(do func(inventory.Owner)) {
	o.owners.Range(func(key, _ any) bool {
		owner, _ := key.(inventory.Owner)
		do(owner)
		return true
	})
}
