package inventory

import "k8s.io/client-go/kubernetes/scheme"

// IsCustom reports whether the object is of a kind that is not built into Kubernetes. Nobody but
// its controller knows what else goes when such an object is deleted.
func (r Ref) IsCustom() bool { return IsCustomGroup(r.GVK().Group) }

// IsCustomGroup reports whether an API group is not built into Kubernetes.
func IsCustomGroup(group string) bool {
	return !scheme.Scheme.IsGroupRegistered(group) && group != CRD.Group && group != "apiregistration.k8s.io"
}

// IsScaledObject reports whether the object is KEDA's autoscaler. Unlike a HorizontalPodAutoscaler,
// it scales a workload up from zero.
func (r Ref) IsScaledObject() bool { return r.Kind == "ScaledObject" && r.GVK().Group == "keda.sh" }

// GrantsAccess reports whether the object is part of a controller's identity or rights.
func (r Ref) GrantsAccess() bool {
	group := r.GVK().Group
	return group == "rbac.authorization.k8s.io" || (group == "" && r.Kind == "ServiceAccount")
}
