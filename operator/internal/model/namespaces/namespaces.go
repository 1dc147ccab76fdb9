// Package namespaces says how Stagger marks the namespaces that it creates, and whose a namespace is.
package namespaces

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

const (
	// CreatedForAnnotation names the class of a namespace that Stagger made for controllers, so that
	// autoCreate does not take it for a tenant and make another.
	CreatedForAnnotation = "stagger.dev/created-for"
	// TenantUIDAnnotation tells the tenant's namespace from a later one of the same name.
	TenantUIDAnnotation = inventory.TenantUIDAnnotation
	// TenantGoneAnnotation holds the time at which Stagger saw that the tenant's namespace was gone.
	TenantGoneAnnotation = "stagger.dev/tenant-gone-at"
	// KeptAnnotation says why Stagger does not delete the namespace of a tenant that is gone.
	KeptAnnotation = "stagger.dev/kept-because"
	// RestoreLabel is what Velero puts on every object that it restores.
	RestoreLabel = "velero.io/restore-name"
	// labelKeysAnnotation lists the class's namespaceLabels, so that a dropped one can be removed.
	labelKeysAnnotation = "stagger.dev/namespace-labels"
)

// For gives the metadata of a namespace that Stagger creates for a class. tenant is nil unless the
// namespace is that of one tenant's copy.
func For(name string, class *v1alpha1.ControllerClass, tenant metav1.Object) metav1.ObjectMeta {
	wanted := metav1.ObjectMeta{Name: name, Annotations: map[string]string{CreatedForAnnotation: class.Name}}
	if !policy.NamespacePerCopy(class) {
		return wanted
	}
	wanted.Labels = map[string]string{v1alpha1.ForClassLabel: class.Name}
	if labels := class.Spec.NamespaceLabels; len(labels) > 0 {
		maps.Copy(wanted.Labels, labels)
		wanted.Annotations[labelKeysAnnotation] = strings.Join(slices.Sorted(maps.Keys(labels)), ",")
	}
	if tenant != nil {
		wanted.Labels[v1alpha1.ForTenantLabel] = tenant.GetName()
		wanted.Annotations[TenantUIDAnnotation] = string(tenant.GetUID())
	}
	return wanted
}

// BelongsTo reports whether Stagger created or adopted a namespace for this very tenant. Several of the
// tenant's classes may share one, such as ${NAMESPACE}-system.
func BelongsTo(live *metav1.ObjectMeta, tenant metav1.Object) bool {
	return live.Annotations[CreatedForAnnotation] != "" &&
		live.Annotations[TenantUIDAnnotation] == string(tenant.GetUID())
}

// OwnerOf gives the Context that a namespace was created or adopted for, if it is one copy's own.
func OwnerOf(live *metav1.ObjectMeta) (_ inventory.Owner, ofCopy bool) {
	owner := inventory.Owner{
		Class:     live.Annotations[CreatedForAnnotation],
		Namespace: live.Labels[v1alpha1.ForTenantLabel],
	}
	return owner, owner.Class != "" && owner.Namespace != "" && live.Annotations[TenantUIDAnnotation] != ""
}

// Edit is the metadata of a merge patch. A nil value removes its key.
type Edit struct {
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

// Empty reports whether there is nothing to change.
func (e Edit) Empty() bool { return len(e.Labels)+len(e.Annotations) == 0 }

// EditOf gives what turns a live namespace into the wanted one. It leaves other people's labels
// alone. It uses up an offer for adoption, which would otherwise hand the namespace to the next
// tenant of the same name as well.
func EditOf(live *metav1.ObjectMeta, wanted metav1.ObjectMeta) Edit {
	return Edit{
		Labels: changes(live.Labels, wanted.Labels, strings.Split(live.Annotations[labelKeysAnnotation], ",")...),
		Annotations: changes(live.Annotations, wanted.Annotations, labelKeysAnnotation, v1alpha1.AdoptAnnotation,
			TenantGoneAnnotation, KeptAnnotation),
	}
}

// EditFor is EditOf for a copy's namespace. In one that another class of the same tenant has marked, it
// only adds missing labels, so that the two classes do not undo each other.
func EditFor(live *metav1.ObjectMeta, class *v1alpha1.ControllerClass, tenant metav1.Object) Edit {
	if !BelongsTo(live, tenant) || live.Annotations[CreatedForAnnotation] == class.Name {
		return EditOf(live, For(live.Name, class, tenant))
	}
	missing := maps.Clone(class.Spec.NamespaceLabels)
	maps.DeleteFunc(missing, func(key, _ string) bool { return metav1.HasLabel(*live, key) })
	return Edit{Labels: changes(live.Labels, missing)}
}

// NeedsLabels reports whether a namespace has, or should get, any of the class's namespaceLabels.
func NeedsLabels(live *metav1.ObjectMeta, class *v1alpha1.ControllerClass) bool {
	return live.Annotations[CreatedForAnnotation] == class.Name &&
		(len(class.Spec.NamespaceLabels) > 0 || live.Annotations[labelKeysAnnotation] != "")
}

func changes(live, wanted map[string]string, removable ...string) map[string]*string {
	changed := map[string]*string{}
	for _, key := range removable {
		if _, present := live[key]; present {
			changed[key] = nil
		}
	}
	for key, value := range wanted {
		if current, present := live[key]; present && current == value {
			delete(changed, key)
		} else {
			changed[key] = &value
		}
	}
	return changed
}
