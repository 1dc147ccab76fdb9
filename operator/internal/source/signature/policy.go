package signature

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

const trustedRootKey = "trusted_root.json"

// Policy is whom a class trusts. A signature by any one key or identity is enough.
type Policy struct {
	Keys       []Key
	Identities []v1alpha1.Identity
	// TrustedRoot is set if there are Identities.
	TrustedRoot []byte
}

// Key is a public key from the Secret.
type Key struct {
	Name string
	// DER is in the PKIX form.
	DER []byte
}

// Signer names the key.
func (k Key) Signer() Signer { return Signer{Key: k.Name, Fingerprint: fingerprint(k.DER)} }

func fingerprint(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// NewPolicy reads a class's source.verify and the data of its Secret. Its errors are *Error.
func NewPolicy(verify v1alpha1.Verify, secret map[string][]byte) (*Policy, error) {
	text := func(name string) []byte {
		decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), secret[name])
		return decoded
	}
	p, where := &Policy{Identities: verify.Identities}, "the Secret "+verify.SecretRef.Name
	for _, name := range slices.Sorted(maps.Keys(secret)) {
		if !strings.HasSuffix(strings.ToLower(name), ".pub") {
			continue
		}
		keys := parseKeys(name, text(name))
		if len(keys) == 0 {
			return nil, Errorf(
				"%s in %s is not a public key; use the file cosign.pub, which starts with -----BEGIN PUBLIC KEY-----",
				name, where)
		}
		p.Keys = append(p.Keys, keys...)
	}
	if len(p.Identities) == 0 {
		if len(p.Keys) == 0 {
			return nil, Errorf("%s has no key whose name ends in .pub; add cosign.pub, or for keyless signatures set "+
				"source.verify.identities", where)
		}
		return p, nil
	}
	p.TrustedRoot = text(trustedRootKey)
	if !json.Valid(p.TrustedRoot) {
		return nil, Errorf(
			"source.verify.identities needs the JSON file %s in %s; make it with cosign trusted-root create",
			trustedRootKey, where)
	}
	for i, identity := range p.Identities {
		for _, field := range [][2]string{{"issuer", identity.Issuer}, {"subject", identity.Subject}} {
			if _, err := regexp.Compile(field[1]); err != nil {
				return nil, Errorf(
					"source.verify.identities[%d].%s is not a regular expression (for any text write .*): %v",
					i, field[0], err)
			}
		}
	}
	return p, nil
}

// parseKeys gives nothing unless every block of the text is a public key.
func parseKeys(name string, text []byte) (keys []Key) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParsePKIXPublicKey(block.Bytes); err != nil {
			return nil
		}
		keys = append(keys, Key{Name: name, DER: block.Bytes})
	}
	// The decoder passes over a damaged block.
	if len(keys) != bytes.Count(text, []byte("-----BEGIN")) {
		return nil
	}
	return keys
}

// Keyless names the holder of a certificate that the policy's TrustedRoot has vouched for.
func (p *Policy) Keyless(issuer, subject string) Signer {
	return Signer{Issuer: issuer, Subject: subject, Root: fingerprint(p.TrustedRoot)}
}

// Trusts reports whether a signature that was found to be the signer's counts under this policy.
func (p *Policy) Trusts(s Signer) bool {
	if s.Key != "" {
		return slices.ContainsFunc(p.Keys, func(key Key) bool { return fingerprint(key.DER) == s.Fingerprint })
	}
	return s.Root == fingerprint(p.TrustedRoot) &&
		slices.ContainsFunc(p.Identities, func(identity v1alpha1.Identity) bool {
			return matchesWhole(identity.Issuer, s.Issuer) && matchesWhole(identity.Subject, s.Subject)
		})
}

func matchesWhole(expression, text string) bool {
	matches, _ := regexp.MatchString("^(?:"+expression+")$", text)
	return matches
}
