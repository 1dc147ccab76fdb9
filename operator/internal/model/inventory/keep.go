package inventory

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ResourcePolicyAnnotation is Helm's, and is honoured in every kind of package.
const ResourcePolicyAnnotation = "helm.sh/resource-policy"

// TenantUIDAnnotation tells the tenant that a namespace or a left-over object belongs to from a later
// one of the same name.
const TenantUIDAnnotation = "stagger.dev/tenant-uid"

// AsksToBeKept reads the annotation as Helm does.
func AsksToBeKept(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[ResourcePolicyAnnotation]), "keep")
}

// HoldsData reports whether deleting any object of the kind would take data with it. Stagger never does.
func (r Ref) HoldsData() bool {
	switch r.GVK().GroupKind() {
	case CRD, Namespace, schema.GroupKind{Kind: "PersistentVolume"}, schema.GroupKind{Kind: "PersistentVolumeClaim"}:
		return true
	}
	return false
}

// MustKeep reports whether Stagger leaves the object in the cluster once no package wants it. It is
// too late for one that somebody is deleting already.
func (l *Live) MustKeep() bool { return !l.Terminating && (l.HoldsData() || l.Keep || l.Filled) }
