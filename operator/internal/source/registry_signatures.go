package source

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/stagger-operator/stagger/operator/internal/source/signature"
)

const (
	bundleMediaType     = "application/vnd.dev.sigstore.bundle"
	payloadMediaType    = "application/vnd.dev.cosign.simplesigning.v1+json"
	emptyMediaType      = "application/vnd.oci.empty.v1+json"
	predicateAnnotation = "dev.sigstore.bundle.predicateType"
)

// verify says who signed a manifest. It gives the zero Signer if the class asks for no signature.
func (r *registry) verify(ctx context.Context, digest string) (signature.Signer, error) {
	if r.policy == nil {
		return signature.Signer{}, nil
	}
	artifact := r.reference.Context().Digest(digest)
	var obstacle, unreadable error
	// A registry that fails for one format must not hide a good signature in the other.
	for _, find := range []func(context.Context, name.Digest) ([]v1.Descriptor, error){r.bundleLayers, r.taggedLayers} {
		signatures, err := r.readSignatures(ctx, artifact, find)
		if err != nil {
			unreadable = r.fail(err)
		}
		if len(signatures) == 0 {
			continue
		}
		signer, err := r.verifier(ctx, signature.Request{Policy: *r.policy, Digest: digest, Signatures: signatures})
		if _, refused := errors.AsType[*signature.Error](err); !refused {
			if err == nil {
				err = r.connect()
			}
			return signer, err
		}
		if obstacle == nil {
			obstacle = signature.Errorf("%s has no signature that the class accepts: %v", artifact, err)
		}
	}
	switch {
	case obstacle != nil:
		return signature.Signer{}, obstacle
	case errors.Is(unreadable, ErrInvalid):
		return signature.Signer{}, signature.Errorf("%s: %v", artifact, unreadable)
	case unreadable != nil:
		return signature.Signer{}, unreadable
	}
	return signature.Signer{}, signature.Errorf("%s is not signed; sign it with cosign sign", artifact)
}

func (r *registry) readSignatures(
	ctx context.Context, artifact name.Digest, find func(context.Context, name.Digest) ([]v1.Descriptor, error),
) (signatures []signature.Signature, _ error) {
	if err := r.connect(); err != nil {
		return nil, err
	}
	layers, err := find(ctx, artifact)
	if err != nil {
		return nil, err
	}
	if len(layers) > maxSignatures {
		return nil, errTooManySignatures
	}
	for _, layer := range layers {
		isBundle := strings.HasPrefix(string(layer.MediaType), bundleMediaType)
		if (!isBundle && layer.MediaType != payloadMediaType) || layer.Size < 0 || layer.Size > maxSignatureBytes {
			continue
		}
		content, err := r.readBlob(ctx, layer)
		if err != nil {
			return signatures, err
		}
		signatures = append(signatures, signature.Signature{
			IsBundle:    isBundle,
			Content:     content,
			Annotations: layer.Annotations,
		})
	}
	return signatures, nil
}

// taggedLayers finds what cosign 2 writes.
func (r *registry) taggedLayers(ctx context.Context, artifact name.Digest) ([]v1.Descriptor, error) {
	return r.layersOf(ctx, artifact.Context().Tag(strings.Replace(artifact.DigestStr(), ":", "-", 1)+".sig"))
}

// bundleLayers finds what cosign 3 writes. The library asks for the fallback tag where a registry has
// no API for referrers.
func (r *registry) bundleLayers(ctx context.Context, artifact name.Digest) (layers []v1.Descriptor, _ error) {
	index, err := remote.Referrers(artifact,
		append(slices.Clip(r.options), remote.Reuse(r.puller), remote.WithContext(ctx))...)
	if err != nil {
		return nil, err
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, errors.New("its list of referrers is malformed; if this lasts, check the server")
	}
	referrers := slices.DeleteFunc(listed.Manifests, func(referrer v1.Descriptor) bool {
		return !mayBeSignature(referrer)
	})
	if len(referrers) > maxSignatures {
		return nil, errTooManySignatures
	}
	for _, referrer := range referrers {
		more, err := r.layersOf(ctx, artifact.Context().Digest(referrer.Digest.String()))
		if err != nil {
			return nil, err
		}
		layers = append(layers, more...)
	}
	return layers, nil
}

// mayBeSignature only saves requests. Some clients and registries list a referrer under the type of
// its empty configuration, and without its annotations.
func mayBeSignature(referrer v1.Descriptor) bool {
	kind, predicate := referrer.ArtifactType, referrer.Annotations[predicateAnnotation]
	return (kind == "" || kind == emptyMediaType || strings.HasPrefix(kind, bundleMediaType)) &&
		(predicate == "" || predicate == signature.PredicateType)
}

// layersOf gives nothing for a manifest that is absent, or is not that of a signature.
func (r *registry) layersOf(ctx context.Context, reference name.Reference) ([]v1.Descriptor, error) {
	descriptor, err := r.puller.Get(ctx, reference)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(descriptor.Manifest))
	if err == nil && len(descriptor.Manifest) <= maxSignatureManifestBytes {
		return manifest.Layers, nil
	}
	return nil, nil
}
