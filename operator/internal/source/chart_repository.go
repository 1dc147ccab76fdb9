package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/source/signature"
)

const indexFile = "index.yaml"

// chartRepository is a Helm repository: an index.yaml on an HTTPS server, which says where each archive is.
type chartRepository struct {
	*web
	chart  string
	secret map[string][]byte

	// What was made of the last index is kept, even an error, to make the next request conditional.
	last       validators
	found      []chartEntry
	unreadable error
}

func newChartRepository(address *url.URL, spec Spec) (chartRemote, error) {
	// People paste the address of the index as often as that of the repository.
	address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/"+indexFile), ""
	server, err := newWeb(address, spec)
	return &chartRepository{web: server, chart: spec.Chart, secret: spec.Secret}, err
}

func (r *chartRepository) entries(ctx context.Context) ([]chartEntry, error) {
	next, changed, err := r.stream(ctx, r.base.JoinPath(indexFile), indexFile, maxIndexBytes, r.last,
		func(body io.Reader) error {
			found, err := readIndex(body, r.chart)
			if err == nil || errors.Is(err, ErrInvalid) {
				r.found, r.unreadable = found, err
				return nil
			}
			return err
		})
	switch {
	case errors.Is(err, errOverLimit):
		return nil, errIndexTooLarge
	case errors.Is(err, ErrNotFound):
		//nolint:errorlint // ErrNotFound is for versions.
		return nil, fmt.Errorf("%v, so it is not a chart repository; check source.url", err)
	case err != nil:
		return nil, err
	case changed:
		r.last = next
	}
	return r.found, r.unreadable
}

func (r *chartRepository) download(ctx context.Context, entry chartEntry) ([]byte, signature.Signer, error) {
	archive, err := r.downloadArchive(ctx, entry)
	return archive, signature.Signer{}, err
}

func (r *chartRepository) downloadArchive(ctx context.Context, entry chartEntry) (archive []byte, err error) {
	if len(entry.URLs) == 0 {
		return nil, invalidf("the repository's index gives no URL for version %s", entry.Version)
	}
	address, err := r.base.JoinPath(indexFile).Parse(entry.URLs[0])
	if err != nil {
		return nil, invalidf("the repository's index gives a malformed URL for version %s", entry.Version)
	}
	if address.Scheme == "oci" {
		archive, err = r.downloadFromRegistry(ctx, address, entry)
	} else {
		archive, err = r.downloadFile(ctx, address)
	}
	if err != nil {
		return nil, err
	}
	wanted := strings.TrimPrefix(strings.ToLower(entry.Digest), "sha256:")
	// For an archive in a registry, some indexes give the digest of its manifest. The registry checks its own.
	if wanted != "" && address.Scheme != "oci" && fmt.Sprintf("%x", sha256.Sum256(archive)) != wanted {
		// A mirror may serve the index before the archive, so this is not marked as lasting.
		return nil, fmt.Errorf("the archive of version %s does not have the digest that the repository's index "+
			"gives; if this lasts, tell the repository's owner", entry.Version)
	}
	return archive, nil
}

func (r *chartRepository) downloadFile(ctx context.Context, address *url.URL) (archive []byte, err error) {
	if address.Host == r.base.Host && address.RawQuery == "" {
		address.RawQuery = r.base.RawQuery // It may be a signature for the whole repository.
	}
	_, _, err = r.stream(ctx, address, path.Base(address.Path), maxChartBytes, validators{},
		func(body io.Reader) (err error) {
			archive, err = io.ReadAll(body)
			return err
		})
	if errors.Is(err, errOverLimit) {
		return nil, errChartTooLarge
	}
	return archive, err
}

// downloadFromRegistry takes a URL such as oci://host/charts/name:1.2.3.
func (r *chartRepository) downloadFromRegistry(
	ctx context.Context, address *url.URL, entry chartEntry,
) ([]byte, error) {
	repository, tag, tagged := strings.Cut(address.Path, ":")
	if tagged {
		entry.Version = tag
	}
	secret := r.secret
	if address.Host != r.base.Host {
		secret = nil
		if bundle := r.secret["ca.crt"]; bundle != nil {
			secret = map[string][]byte{"ca.crt": bundle}
		}
	}
	registry, err := newChartRegistry(&url.URL{Host: address.Host, Path: path.Dir(repository)},
		Spec{Chart: path.Base(repository), Secret: secret})
	if err != nil {
		return nil, err
	}
	archive, _, err := registry.download(ctx, entry)
	return archive, err
}
