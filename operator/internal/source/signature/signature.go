// Package signature says whose signatures a class trusts, and carries signatures to the code that
// checks them. That is in package sigstore, which is large and so is not linked into the operator.
package signature

import (
	"context"
	"fmt"
)

// PredicateType marks the bundles that cosign sign writes, as opposed to those of cosign attest.
const PredicateType = "https://sigstore.dev/cosign/sign/v1"

// Request asks whether any of the signatures is a trusted one of the digest.
type Request struct {
	Policy Policy
	// Digest is that of the artifact's manifest, such as sha256:1a2b….
	Digest     string
	Signatures []Signature
}

// Signature is one layer that cosign has written.
type Signature struct {
	// IsBundle is true for a Sigstore bundle, as cosign 3 writes it. Otherwise Content is the payload
	// that cosign 2 signs, and Annotations hold the rest.
	IsBundle    bool
	Content     []byte
	Annotations map[string]string
}

// Verifier gives an *Error if no signature is accepted. Any other error is about this machine.
type Verifier func(context.Context, Request) (Signer, error)

// Signer is a key or a keyless identity. record.Signer is its stored form.
type Signer struct {
	// Key is the key's name in the Secret.
	Key         string
	Fingerprint string

	Issuer  string
	Subject string
	// Root is the fingerprint of the trusted_root.json that vouched for the identity.
	Root string
}

// Error says why something is not accepted as signed.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

// Errorf gives an *Error.
func Errorf(format string, args ...any) error { return &Error{fmt.Sprintf(format, args...)} }
