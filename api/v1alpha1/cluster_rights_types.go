package v1alpha1

// ClusterRights says what becomes of a ClusterRoleBinding that reaches a copy.
// +kubebuilder:validation:Enum=Proxy;Refuse;Confine;Allow
type ClusterRights string

const (
	// ClusterRightsProxy does what Confine does, and adds a sidecar that shows the controller a cluster with
	// only those two namespaces.
	ClusterRightsProxy ClusterRights = "Proxy"
	// ClusterRightsRefuse refuses the version, and lists the rights that each copy would hold.
	ClusterRightsRefuse ClusterRights = "Refuse"
	// ClusterRightsConfine turns the binding into RoleBindings in the tenant's and the controller's namespace.
	ClusterRightsConfine ClusterRights = "Confine"
	// ClusterRightsAllow keeps the binding, under a name of its own for each copy.
	ClusterRightsAllow ClusterRights = "Allow"
)

// ClusterRule is a rule of a ClusterRole. It has either apiGroups and resources, or nonResourceURLs.
type ClusterRule struct {
	// APIGroups are written out, with "" for the core group.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	APIGroups []string `json:"apiGroups,omitempty"`

	// Resources are cluster-wide ones, in the plural, such as clusterissuers or clusterissuers/status.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=127
	// +optional
	Resources []string `json:"resources,omitempty"`

	// Verbs are written out, such as get, list and watch.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	Verbs []string `json:"verbs"`

	// ResourceNames limit the rule to some objects. They may hold ${INSTANCE}, ${NAMESPACE} and
	// ${CONTROLLER_NAMESPACE}.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	ResourceNames []string `json:"resourceNames,omitempty"`

	// NonResourceURLs are paths of the API server, such as /metrics.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	NonResourceURLs []string `json:"nonResourceURLs,omitempty"`
}

// Refusal is something that a controller behind the proxy asks for, and that RBAC does not allow.
type Refusal struct {
	// Request says what was refused, such as "list secrets in the namespace team-a".
	Request string `json:"request"`
	// Rule would allow it, as YAML. A request in a namespace needs it in the package's role, and any other
	// in the class's clusterRules.
	Rule string `json:"rule"`
}
