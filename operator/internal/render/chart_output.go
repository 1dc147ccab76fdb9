package render

import (
	"encoding/json"

	"github.com/stagger-operator/stagger/pkg/channel"
)

// ValuesHash is a placeholder for a hash of the tenant's values. It goes into a chart's checksum
// annotations, which were worked out from stand-ins, so that a new value still restarts the pods.
const ValuesHash = "STAGGER_TENANT_VALUES_HASH"

// Job asks for one Output. Package chart carries it out, in a process of its own.
type Job struct {
	Format channel.Format
	// Files are bytes because a chart archive is not text.
	Files    map[string][]byte
	Spec     channel.PackageSpec
	Version  string
	Settings Settings
	Cluster  Cluster
	// Variant is empty for the class's own Output. Otherwise SharedHashes are those of that Output.
	Variant      Variant
	SharedHashes map[string]string
}

// NewJob returns the job for the class's own Output of a version.
func NewJob(pkg *channel.Package, version string, s Settings, cluster Cluster) Job {
	files := make(map[string][]byte, len(pkg.Files))
	for name, content := range pkg.Files {
		files[name] = []byte(content)
	}
	return Job{Format: pkg.Format, Files: files, Spec: pkg.Spec, Version: version, Settings: s, Cluster: cluster}
}

// Variant says why some tenants need another Output than the class's own.
type Variant struct {
	// ID is the same for all tenants that can share the Output. It is part of a stored name.
	ID string
	// Overrides are indices into Settings.Overrides.
	Overrides []int
	// TenantValues names the values that the tenant sets.
	TenantValues []string
	// Namespace is set where the chart must be rendered with one tenant's real names.
	Namespace string
}

// Cluster is what a chart may know of the cluster. It is part of the stored format.
type Cluster struct {
	// KubeVersion is empty for the version that Helm assumes without a cluster.
	KubeVersion string `json:"kubeVersion,omitempty"`
	// APIVersions has entries such as apps/v1 and apps/v1/Deployment.
	APIVersions []string `json:"apiVersions,omitempty"`
	// Offline adds the API versions that Helm assumes without a cluster.
	Offline bool `json:"offline,omitempty"`
	// ClusterScoped lists the kinds without a namespace, as Kind.group.
	ClusterScoped []string `json:"clusterScoped,omitempty"`
}

// Output is what a chart or a base gave, sorted and with placeholders for what differs by tenant.
// It is stored in clusters, so that a revision never depends on running templates again. Fields are
// added and never renamed.
type Output struct {
	// Cluster, Shared and SharedHashes are empty in the Output of a Variant.
	Cluster Cluster `json:"cluster,omitzero"`
	// Shared includes the CRDs.
	Shared []Manifest `json:"shared,omitempty"`
	// SharedHashes has a hash of each shared object by its name, to see whether a Variant changes one.
	SharedHashes map[string]string `json:"sharedHashes,omitempty"`

	PerNamespace []Manifest `json:"perNamespace,omitempty"`
	// ForEachTenant is true if filling in the placeholders does not give what Helm would, as where
	// the chart hashes or truncates the namespace. PerNamespace then serves only for checks.
	ForEachTenant bool `json:"forEachTenant,omitempty"`
	// Altered names the values whose stand-ins did not come out of the chart unchanged.
	Altered []string `json:"altered,omitempty"`
	// Warnings say which parts of the chart's schemas went unchecked, and which targets of runOnce pick nothing.
	Warnings []string `json:"warnings,omitempty"`
}

// Manifest is one object of an Output.
type Manifest struct {
	// Origin names the template that wrote it.
	Origin string          `json:"origin"`
	Object json.RawMessage `json:"object"`
	// SameName marks a ClusterRoleBinding to which the chart gives one name for all tenants.
	SameName bool `json:"sameName,omitempty"`
}

// RenderWarnings returns the Warnings of the Output that the template was compiled from, if any.
func (t *Template) RenderWarnings() []string {
	if t.chart == nil {
		return nil
	}
	return t.chart.warnings
}
