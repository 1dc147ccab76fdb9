package sigstore

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/testing/data"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/source/signature"
)

const issuer, releaser = "https://issuer.test", "release@example.test"

var digest, otherDigest = "sha256:" + strings.Repeat("a", 64), "sha256:" + strings.Repeat("b", 64)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// authority is sigstore-go's own, whose signatures are written here as cosign stores them.
type authority struct{ *ca.VirtualSigstore }

func newAuthority() authority { return authority{must(ca.NewVirtualSigstore())} }

// policy has no certificate log in its root, because the authority's certificates are in none.
func (a authority) policy(withLog bool) signature.Policy {
	logs := map[string]*root.TransparencyLog{}
	for id, log := range a.RekorLogs() {
		log.ID = must(hex.DecodeString(id))
		if withLog {
			logs[id] = log
		}
	}
	trusted := must(root.NewTrustedRoot(root.TrustedRootMediaType01, a.FulcioCertificateAuthorities(), nil,
		a.TimestampingAuthorities(), logs))
	return signature.Policy{
		TrustedRoot: must(trusted.MarshalJSON()),
		Identities:  []v1alpha1.Identity{{Issuer: `https://issuer\.test`, Subject: `release@example\.test`}},
	}
}

// asBundle signs as cosign 3 does, with a timestamp and an entry in the second version of the log.
func (a authority) asBundle(subject, digest, predicateType string) signature.Signature {
	statement := fmt.Appendf(nil, `{"_type": "https://in-toto.io/Statement/v1", `+
		`"subject": [{"digest": {"sha256": %q}}], "predicateType": %q, "predicate": {}}`,
		strings.TrimPrefix(digest, "sha256:"), predicateType)
	signed := must(a.AttestHashedRekordV2(subject, issuer, statement))
	written := must(bundle.NewBundle(&protobundle.Bundle{
		MediaType: "application/vnd.dev.sigstore.bundle.v0.3+json",
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content: &protobundle.VerificationMaterial_Certificate{
				Certificate: &protocommon.X509Certificate{
					RawBytes: must(signed.VerificationContent()).Certificate().Raw,
				},
			},
			TlogEntries: []*protorekor.TransparencyLogEntry{must(signed.TlogEntries())[0].TransparencyLogEntry()},
			TimestampVerificationData: &protobundle.TimestampVerificationData{
				Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{
					{SignedTimestamp: must(signed.Timestamps())[0]},
				},
			},
		},
		Content: &protobundle.Bundle_DsseEnvelope{DsseEnvelope: &protodsse.Envelope{
			Payload:     statement,
			PayloadType: "application/vnd.in-toto+json",
			Signatures:  []*protodsse.Signature{{Sig: must(signed.SignatureContent()).Signature()}},
		}},
	}))
	return signature.Signature{IsBundle: true, Content: must(written.MarshalJSON())}
}

// asTag signs as cosign 2 does, and leaves out the annotations that are named.
func (a authority) asTag(subject, digest string, loggedAt time.Time, without ...string) signature.Signature {
	payload := fmt.Appendf(nil,
		`{"critical": {"image": {"docker-manifest-digest": %q}, "type": "cosign container image signature"}}`, digest)
	signed := must(a.SignAtTime(subject, issuer, payload, loggedAt))
	entry := must(signed.TlogEntries())[0]
	logged := tlog.RekorPayload{
		Body:           entry.Body(),
		IntegratedTime: loggedAt.Unix(),
		LogIndex:       entry.LogIndex(),
		LogID:          must(a.RekorLogID()),
	}
	annotations := map[string]string{
		signatureAnnotation: base64.StdEncoding.EncodeToString(must(signed.SignatureContent()).Signature()),
		certificateAnnotation: string(pem.EncodeToMemory(&pem.Block{
			Type:  "CERTIFICATE",
			Bytes: must(signed.VerificationContent()).Certificate().Raw,
		})),
		logEntryAnnotation: string(must(json.Marshal(map[string]any{
			"SignedEntryTimestamp": must(a.RekorSignPayload(logged)),
			"Payload":              logged,
		}))),
		timestampAnnotation: string(must(json.Marshal(map[string]any{
			"SignedRFC3161Timestamp": must(signed.Timestamps())[0],
		}))),
	}
	for _, name := range without {
		delete(annotations, name)
	}
	return signature.Signature{Content: payload, Annotations: annotations}
}

func TestKeyless(t *testing.T) {
	ours, theirs, soon := newAuthority(), newAuthority(), time.Now().Add(time.Minute)
	usual, withoutLog := ours.policy(true), ours.policy(false)
	altered := ours.asTag(releaser, otherDigest, soon)
	altered.Content = []byte(strings.ReplaceAll(string(altered.Content), otherDigest, digest))
	const notVerified = "does not verify against trusted_root.json"
	for name, c := range map[string]struct {
		policy   signature.Policy
		written  signature.Signature
		obstacle string
	}{
		"a bundle":               {usual, ours.asBundle(releaser, digest, signature.PredicateType), ""},
		"a tag":                  {usual, ours.asTag(releaser, digest, soon, timestampAnnotation), ""},
		"a timestamp and no log": {withoutLog, ours.asTag(releaser, digest, soon, logEntryAnnotation), ""},
		"not in the root's log":  {usual, ours.asTag(releaser, digest, soon, logEntryAnnotation), notVerified},
		"no proof of the time": {
			withoutLog, ours.asTag(releaser, digest, soon, logEntryAnnotation, timestampAnnotation), notVerified,
		},
		"logged after the certificate": {
			usual, ours.asTag(releaser, digest, soon.Add(30*time.Minute), timestampAnnotation), notVerified,
		},
		"another authority's bundle": {usual, theirs.asBundle(releaser, digest, signature.PredicateType), notVerified},
		"another authority's tag":    {usual, theirs.asTag(releaser, digest, soon), notVerified},
		"an altered payload":         {usual, altered, notVerified},
		"another subject": {
			usual,
			ours.asBundle("pre"+releaser, digest, signature.PredicateType),
			`is by "prerelease@example.test" with the issuer "https://issuer.test"`,
		},
		"another digest's bundle": {
			usual, ours.asBundle(releaser, otherDigest, signature.PredicateType), "for another digest",
		},
		"another digest's tag": {usual, ours.asTag(releaser, otherDigest, soon), "for another digest"},
		"an attestation": {
			usual, ours.asBundle(releaser, digest, "https://example.test/scan"), "an attestation does not count",
		},
		"no identities": {signature.Policy{}, ours.asTag(releaser, digest, soon), "lists no identities"},
		"not a root": {
			signature.Policy{Identities: usual.Identities, TrustedRoot: []byte("{}")},
			signature.Signature{},
			"trusted_root.json cannot be used",
		},
	} {
		t.Run(name, func(t *testing.T) {
			damaged := signature.Signature{IsBundle: true, Content: []byte("{")}
			signer, err := Verify(t.Context(), signature.Request{
				Policy:     c.policy,
				Digest:     digest,
				Signatures: []signature.Signature{damaged, c.written},
			})
			switch {
			case c.obstacle == "" && (err != nil || signer != c.policy.Keyless(issuer, releaser)):
				t.Errorf("got %+v, %v", signer, err)
			case c.obstacle != "" && (!strings.Contains(fmt.Sprint(err), c.obstacle) || signer != signature.Signer{}):
				t.Errorf("got %+v, %v, want %q", signer, err, c.obstacle)
			}
		})
	}
}

// The public service also has a certificate log, which the test authority lacks.
func TestWhatThePublicServiceIssuesHasEveryProofThatIsAskedFor(t *testing.T) {
	verifier := must(newKeylessVerifier(must(data.TrustedRoot(t, "public-good.json").MarshalJSON())))
	_, err := verifier.Verify(data.Bundle(t, "sigstore.js@2.0.0-provenance.sigstore.json"),
		verify.NewPolicy(verify.WithoutArtifactUnsafe(), verify.WithoutIdentitiesUnsafe()))
	if err != nil {
		t.Error(err)
	}
}

func FuzzSignature(f *testing.F) {
	theirs, trusted := newAuthority(), newAuthority().policy(true)
	tag := theirs.asTag(releaser, digest, time.Now())
	f.Add(false, tag.Content, tag.Annotations[signatureAnnotation], tag.Annotations[certificateAnnotation],
		tag.Annotations[logEntryAnnotation], tag.Annotations[timestampAnnotation])
	f.Add(true, theirs.asBundle(releaser, digest, signature.PredicateType).Content, "", "", "", "")
	f.Fuzz(func(t *testing.T, isBundle bool, content []byte, signed, certificate, entry, timestamp string) {
		written := signature.Signature{IsBundle: isBundle, Content: content, Annotations: map[string]string{
			signatureAnnotation:   signed,
			certificateAnnotation: certificate,
			logEntryAnnotation:    entry,
			timestampAnnotation:   timestamp,
		}}
		signer, err := Verify(t.Context(), signature.Request{
			Policy:     trusted,
			Digest:     digest,
			Signatures: []signature.Signature{written},
		})
		if err == nil {
			t.Errorf("accepted as by %+v, though the trusted authority has signed nothing", signer)
		}
	})
}
