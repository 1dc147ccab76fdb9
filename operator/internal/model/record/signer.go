package record

import "fmt"

// Signer is the key or the keyless identity whose signature a package was accepted with.
type Signer struct {
	// Key is the key's name in the Secret.
	Key         string `json:"key,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`

	Issuer  string `json:"issuer,omitempty"`
	Subject string `json:"subject,omitempty"`
	// Root is the fingerprint of the trusted_root.json that vouched for the identity.
	Root string `json:"root,omitempty"`
}

// String is empty for the zero Signer.
func (s Signer) String() string {
	switch {
	case s.Key != "":
		return fmt.Sprintf("key %s (sha256:%.16s)", s.Key, s.Fingerprint)
	case s.Subject != "":
		return fmt.Sprintf("%s (issuer %s)", s.Subject, s.Issuer)
	}
	return ""
}
