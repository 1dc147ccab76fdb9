package source

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/source/signature"
	"github.com/stagger-operator/stagger/operator/internal/source/sigstore"
	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	"github.com/stagger-operator/stagger/tests/harness/signing"
)

const manifestPath = "packages/example/1.0.0/manifest.yaml"

// trusting gives a Spec that accepts the keys, under the names a.pub, b.pub and so on.
func trusting(t *testing.T, url string, keys ...*signing.Key) Spec {
	t.Helper()
	secret := map[string][]byte{}
	for i, key := range keys {
		secret[string(rune('a'+i))+".pub"] = []byte(key.Public)
	}
	policy, err := signature.NewPolicy(v1alpha1.Verify{}, secret)
	must(t, err)
	return Spec{URL: "oci://" + url, Policy: policy, Verifier: sigstore.Verify}
}

func wantUnverified(t *testing.T, err error, want string) {
	t.Helper()
	if _, unverified := errors.AsType[*signature.Error](err); !unverified {
		t.Fatalf("got %v, want a failed verification", err)
	}
	wantError(t, err, nil, want)
}

func wantSigned(t *testing.T, s Source, content, key string) {
	t.Helper()
	files, err := s.Fetch(t.Context(), "example", "1.0.0", nil)
	must(t, err)
	if files["manifest.yaml"] != content || s.Signer().Key != key {
		t.Errorf("got %q signed by %+v, want %q signed by %s", files, s.Signer(), content, key)
	}
}

// signatureTag is where a format keeps the signatures of a reference, in a registry without referrers.
func signatureTag(reference string, format signing.Format) string {
	tag := "channels:sha256-" + reference[strings.LastIndex(reference, ":")+1:]
	if format == signing.Tag {
		tag += ".sig"
	}
	return tag
}

func TestArtifactsThatCosignSigns(t *testing.T) {
	t.Parallel()
	ours, theirs := signing.NewKey(t), signing.NewKey(t)
	for name, c := range map[string]struct {
		format    signing.Format
		referrers bool
	}{"tag": {signing.Tag, true}, "referrers": {signing.Bundle, true}, "fallback tag": {signing.Bundle, false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry := signing.StartRegistry(t, c.referrers)
			url, first := registry.Host+"/channels:latest", registry.PushFiles("channels:latest", layout)
			s := mustNew(t, trusting(t, url, ours))
			_, err := list(t, s)
			wantUnverified(t, err, first+" is not signed")

			theirs.Sign(t, first, c.format)
			_, err = list(t, s)
			wantUnverified(t, err, "a key that the Secret of source.verify does not hold")

			// The right signature comes late, and stands beside the other.
			ours.Sign(t, first, c.format)
			checkServesLayout(t, s, true)
			wantSigned(t, s, "one", "a.pub")

			second := registry.PushFiles("channels:latest", with(layout, manifestPath, "changed"))
			_, err = list(t, s)
			wantUnverified(t, err, second+" is not signed")
			wantSigned(t, s, "one", "a.pub")

			if c.format == signing.Tag || !c.referrers {
				registry.Retag(signatureTag(first, c.format), signatureTag(second, c.format))
				_, err = list(t, s)
				wantUnverified(t, err, "a signature is for another digest")
			}

			// While a key is being replaced, the Secret holds both.
			theirs.Sign(t, second, c.format)
			wantSigned(t, mustNew(t, trusting(t, url, ours, theirs)), "changed", "b.pub")
		})
	}
}

func TestOnlyWhatWasVerifiedIsRead(t *testing.T) {
	t.Parallel()
	key, registry := signing.NewKey(t), signing.StartRegistry(t, true)
	signed := registry.PushFiles("channels:latest", layout)
	key.Sign(t, signed, signing.Bundle)
	other := registry.PushFiles("channels:other", with(layout, manifestPath, "unsigned"))

	// The registry answers a request for the signed digest with another manifest.
	digest := signed[strings.Index(signed, "@")+1:]
	registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		r.URL.Path = strings.Replace(r.URL.Path, "/manifests/"+digest, "/manifests/other", 1)
		return false
	})
	if _, err := list(t, mustNew(t, trusting(t, signed, key))); err == nil {
		t.Error("a manifest with another digest was taken")
	}

	// The tag moves once its digest is known.
	var moved atomic.Bool
	registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/referrers/") && !moved.Swap(true) {
			registry.Retag("channels:other", "channels:latest")
		}
		return false
	})
	s := mustNew(t, trusting(t, registry.Host+"/channels", key))
	mustList(t, s)
	wantSigned(t, s, "one", "a.pub")

	key.Attest(t, other)
	_, err := list(t, s)
	wantUnverified(t, err, other)

	// A registry in trouble is not taken for a missing signature.
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		down := strings.Contains(r.URL.Path, "/referrers/")
		if down {
			w.WriteHeader(http.StatusBadGateway)
		}
		return down
	})
	_, err = list(t, s)
	if _, unverified := errors.AsType[*signature.Error](err); unverified {
		t.Errorf("got %v", err)
	}
	wantError(t, err, nil, "502")
	key.Sign(t, other, signing.Tag)
	mustList(t, s)
	wantSigned(t, s, "unsigned", "a.pub")
}

func TestEachVersionOfAChartIsVerified(t *testing.T) {
	t.Parallel()
	key, registry := signing.NewKey(t), signing.StartRegistry(t, false)
	older, newer := packChart("example", "1.0.0"), packChart("example", "v1.1.0+b")
	key.Sign(t, registry.PushChart("charts/example:1.0.0", older), signing.Bundle)
	second := registry.PushChart("charts/example:v1.1.0_b", newer)
	spec := trusting(t, registry.Host+"/charts", key)
	spec.Chart = "example"
	s := mustNew(t, spec)
	if versions := mustList(t, s).Versions; len(versions) != 2 {
		t.Errorf("the versions are %v", versions)
	}
	wantArchive(t, s, "1.0.0", string(older))
	if s.Signer().Key != "a.pub" {
		t.Errorf("signed by %+v", s.Signer())
	}
	_, err := s.Fetch(t.Context(), "example", "1.1.0+b", nil)
	wantUnverified(t, err, second+" is not signed")
	key.Sign(t, second, signing.Tag)
	wantArchive(t, s, "1.1.0+b", string(newer))

	// A good signature does not make a chart another version, or another chart.
	registry.Retag("charts/example:1.0.0", "charts/example:1.2.0")
	key.Sign(t, registry.PushChart("charts/example:1.3.0", packChart("other", "1.3.0")), signing.Tag)
	mustList(t, s)
	for version, want := range map[string]string{
		"1.2.0": `version "1.0.0" of the chart "example"`,
		"1.3.0": `version "1.3.0" of the chart "other"`,
	} {
		_, err = s.Fetch(t.Context(), "example", version, nil)
		wantUnverified(t, err, "what was signed is "+want)
	}
}

func packChart(name, version string) []byte {
	return chartrepo.Pack(map[string]string{
		"Chart.yaml":            "\ufeffapiVersion: v2\r\nname: " + name + "\r\nversion: " + version + "\r\n",
		"charts/sub/Chart.yaml": "{name: example, version: 1.2.0}",
	})
}

func FuzzChartFile(f *testing.F) {
	f.Add("name: example\nversion: 1.0.0\n")
	f.Add(`{"name": "example", "version": "v1.2.0"}`)
	f.Fuzz(func(t *testing.T, text string) {
		archive := chartrepo.Pack(map[string]string{"Chart.yaml": text})
		if checkSignedAs(archive, "example", "1.0.0") == nil && checkSignedAs(archive, "example", "1.2.0") == nil {
			t.Errorf("%q passes for two versions", text)
		}
	})
}

func TestOtherKindsOfKeys(t *testing.T) {
	t.Parallel()
	for name, generate := range map[string]func() (any, error){
		"RSA":   func() (any, error) { return rsa.GenerateKey(rand.Reader, 2048) },
		"P-384": func() (any, error) { return ecdsa.GenerateKey(elliptic.P384(), rand.Reader) },
		"Ed25519": func() (any, error) {
			_, private, err := ed25519.GenerateKey(rand.Reader)
			return private, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			private, err := generate()
			must(t, err)
			der, err := x509.MarshalPKCS8PrivateKey(private)
			must(t, err)
			dir := writeFiles(t, t.TempDir(),
				map[string]string{"key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))})
			key := signing.ImportKey(t, filepath.Join(dir, "key.pem"))
			for _, format := range []signing.Format{signing.Tag, signing.Bundle} {
				t.Run(string(format), func(t *testing.T) {
					reference := signing.StartRegistry(t, true).PushFiles("channels:latest", layout)
					key.Sign(t, reference, format)
					wantSigned(t, mustNew(t, trusting(t, reference, key)), "one", "a.pub")
				})
			}
		})
	}
}

func TestOnlyARegistryCanBeVerified(t *testing.T) {
	for _, spec := range []Spec{
		{Dir: "."},
		{URL: "https://example.test", Chart: "example"},
		{URL: "git+https://example.test/a"},
	} {
		spec.Policy = &signature.Policy{}
		_, err := New(spec)
		wantError(t, err, ErrInvalid, "source.verify needs a source.url that starts with oci://")
	}
}
