package signature

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func newPublicKey(t testing.TB) string {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalPKIXPublicKey(private.Public())
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func policyOf(name, content string, identities ...v1alpha1.Identity) (*Policy, error) {
	return NewPolicy(v1alpha1.Verify{SecretRef: v1alpha1.SecretRef{Name: "signing"}, Identities: identities},
		map[string][]byte{name: []byte(content)})
}

func mustPolicy(t *testing.T, name, content string, identities ...v1alpha1.Identity) *Policy {
	t.Helper()
	p, err := policyOf(name, content, identities...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAKeyIsTrustedHoweverItIsSavedOrNamed(t *testing.T) {
	key, other := newPublicKey(t), newPublicKey(t)
	signer := mustPolicy(t, "cosign.pub", key).Keys[0].Signer()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key)
	for _, content := range []string{
		"\ufeff" + strings.ReplaceAll(key, "\n", "\r\n"),
		wide,
		strings.TrimSpace(key),
		"The release key:\n" + key,
		other + key,
	} {
		if !mustPolicy(t, "RELEASE.PUB", content).Trusts(signer) {
			t.Errorf("%q is taken for another key", content)
		}
	}
	if replaced := mustPolicy(t, "cosign.pub", other); replaced.Trusts(signer) || replaced.Trusts(Signer{}) {
		t.Error("a key that was replaced, or none, is trusted")
	}
}

func TestIdentitiesMatchWhole(t *testing.T) {
	identities := []v1alpha1.Identity{
		{Issuer: `https://a\.test`, Subject: `kim@a\.test|lee@a\.test`},
		{Issuer: `https://b\.test`, Subject: `.*@b\.test`},
	}
	p := mustPolicy(t, trustedRootKey, "{}", identities...)
	for who, want := range map[[2]string]bool{
		{"https://a.test", "kim@a.test"}:         true,
		{"https://b.test", "max@b.test"}:         true,
		{"https://a.test", "max@b.test"}:         false,
		{"https://a.test", "kim@a.test.example"}: false,
		{"https://a.test", "ashlee@a.test"}:      false,
		{"https://a.test", "kim@a.test\n"}:       false,
		{"https://a.test.example", "kim@a.test"}: false,
	} {
		if got := p.Trusts(p.Keyless(who[0], who[1])); got != want {
			t.Errorf("%q: got %v", who, got)
		}
	}
	if mustPolicy(t, trustedRootKey, `{"a": 1}`, identities...).Trusts(p.Keyless("https://a.test", "kim@a.test")) {
		t.Error("what another root vouched for is trusted")
	}
}

func TestNewPolicyRefuses(t *testing.T) {
	key, anybody := newPublicKey(t), []v1alpha1.Identity{{Issuer: ".*", Subject: ".*"}}
	for _, c := range []struct {
		name, content string
		identities    []v1alpha1.Identity
		want          string
	}{
		{"cosign.key", key, nil, "the Secret signing has no key whose name ends in .pub"},
		{"a.pub", "ssh-ed25519 AAAA", nil, "a.pub in the Secret signing is not a public key"},
		{"a.pub", key[:60] + key, nil, "is not a public key"},
		{"a.pub", key, anybody, "needs the JSON file trusted_root.json"},
		{trustedRootKey, "{}", nil, "set source.verify.identities"},
		{
			trustedRootKey,
			"{}",
			[]v1alpha1.Identity{{Issuer: ".*", Subject: "*"}},
			"identities[0].subject is not a regular expression",
		},
		{
			trustedRootKey,
			"{}",
			[]v1alpha1.Identity{{Issuer: "a)|(.*", Subject: "a"}},
			"identities[0].issuer is not a regular expression",
		},
	} {
		_, err := policyOf(c.name, c.content, c.identities...)
		if obstacle, ok := errors.AsType[*Error](err); !ok || !strings.Contains(obstacle.Message, c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzPublicKeys(f *testing.F) {
	f.Add(newPublicKey(f))
	f.Add("\xff\xfe-\x00")
	f.Fuzz(func(t *testing.T, content string) {
		p, err := policyOf("a.pub", content)
		if err == nil && (len(p.Keys) == 0 || !p.Trusts(p.Keys[0].Signer()) || p.Trusts(Signer{})) {
			t.Errorf("%q gives %+v", content, p)
		}
	})
}
