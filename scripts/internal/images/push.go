package images

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/stagger-operator/stagger/internal/plainhttp"
)

// Push puts the images, one for each architecture, under one tag, and returns their list's digest.
// It takes its login from Docker's or Podman's configuration file.
func Push(ctx context.Context, tag name.Tag, images []v1.Image) (v1.Hash, error) {
	// The images have Docker's media types, and some registries refuse a list of another family.
	list := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return v1.Hash{}, err
		}
		list = mutate.AppendManifests(list, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	login, err := authn.Resolve(ctx, authn.DefaultKeychain, tag.Context())
	if err != nil {
		return v1.Hash{}, fmt.Errorf("reading the login for %s: %w", tag.RegistryStr(), err)
	}
	// The library falls back to plain HTTP for every private address.
	transport := plainhttp.Guard(remote.DefaultTransport, login != authn.Anonymous)
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuth(login), remote.WithTransport(transport)}
	if err := remote.WriteIndex(tag, list, options...); err != nil {
		return v1.Hash{}, fmt.Errorf("pushing %s: %w", tag, err)
	}
	return list.Digest()
}
