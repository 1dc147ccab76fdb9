package v1alpha1

// Verify says whose cosign signature an OCI artifact or chart must have.
type Verify struct {
	// SecretRef names a Secret in the operator's namespace. It holds public keys, under names that
	// end in .pub, or for keyless signatures trusted_root.json.
	SecretRef SecretRef `json:"secretRef"`

	// Identities are the keyless signers to accept. Absent: only the Secret's public keys count.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Identities []Identity `json:"identities,omitempty"`
}

// Identity matches the certificate of a keyless signature.
type Identity struct {
	// Issuer is a regular expression that must match the whole URL of the OIDC issuer.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Issuer string `json:"issuer"`

	// Subject is a regular expression that must match the signer's whole email address or URL.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Subject string `json:"subject"`
}

// VersionSignature says who signed the stored package of a version.
type VersionSignature struct {
	// Version is the version.
	Version string `json:"version"`

	// Signer names a key and its fingerprint, or a keyless subject and its issuer. Absent: the
	// package has not been verified, and no Context moves to it except in a rollback.
	// +optional
	Signer string `json:"signer,omitempty"`
}
