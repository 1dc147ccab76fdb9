package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/stagger-operator/stagger/internal/yamldoc"
	"github.com/stagger-operator/stagger/operator/internal/source/signature"
	"github.com/stagger-operator/stagger/pkg/channel"
)

const chartMediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// chartRegistry is a repository of an OCI registry that holds what helm push writes.
type chartRegistry struct {
	chart string
	// candidates are the repositories that source.url and source.chart may mean. Once one has
	// answered, it is the only one.
	candidates []*registry
}

// newChartRegistry takes both the address that helm push is given and the one that helm pull is
// given, which ends in the chart's name.
func newChartRegistry(address *url.URL, spec Spec) (*chartRegistry, error) {
	if strings.ContainsAny(address.Path, ":@") {
		return nil, invalidf("with source.chart, source.url has no tag or digest; choose versions with allowedVersions")
	}
	paths := []string{path.Join("/", address.Path, spec.Chart)}
	if path.Base(address.Path) == spec.Chart {
		paths = append(paths, path.Clean(address.Path))
	}
	r := &chartRegistry{chart: spec.Chart}
	for _, repository := range paths {
		candidate, err := openRegistry(&url.URL{Host: address.Host, Path: repository, RawQuery: address.RawQuery}, spec)
		if err != nil {
			return nil, err
		}
		r.candidates = append(r.candidates, candidate)
	}
	return r, nil
}

func (r *chartRegistry) entries(ctx context.Context) (entries []chartEntry, err error) {
	for _, candidate := range r.candidates {
		var tags []string
		err = candidate.connect()
		if err == nil {
			tags, err = candidate.puller.List(ctx, candidate.reference.Context())
		}
		if err != nil {
			err = candidate.fail(err)
			continue
		}
		r.candidates = []*registry{candidate}
		for _, tag := range tags {
			// A tag cannot hold a +, so Helm writes _ for it.
			entries = append(entries, chartEntry{Version: strings.ReplaceAll(tag, "_", "+")})
		}
		return entries, nil
	}
	return nil, err
}

func (r *chartRegistry) download(ctx context.Context, entry chartEntry) (_ []byte, signer signature.Signer, _ error) {
	repository := r.candidates[0]
	if err := repository.connect(); err != nil {
		return nil, signer, err
	}
	descriptor, err := repository.getManifest(ctx,
		repository.reference.Context().Tag(strings.ReplaceAll(entry.Version, "+", "_")))
	if err != nil {
		err = repository.fail(err)
		if errors.Is(err, statusError(http.StatusNotFound)) {
			return nil, signer, notFoundf("version %s not found: the registry has no such tag", entry.Version)
		}
		return nil, signer, err
	}
	// The library has worked out the digest from the very manifest whose layer is read below.
	signer, err = repository.verify(ctx, descriptor.Digest.String())
	if err != nil {
		return nil, signer, err
	}
	i := -1
	manifest, err := v1.ParseManifest(bytes.NewReader(descriptor.Manifest))
	if err == nil {
		i = slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool {
			return layer.MediaType == chartMediaType
		})
	}
	switch {
	case i < 0:
		return nil, signer, invalidf("the tag %s is not a Helm chart; publish it with helm push, or check source.url",
			entry.Version)
	case manifest.Layers[i].Size < 0 || manifest.Layers[i].Size > maxChartBytes:
		return nil, signer, errChartTooLarge
	}
	archive, err := repository.readBlob(ctx, manifest.Layers[i])
	if err != nil {
		return nil, signer, repository.fail(err)
	}
	if repository.policy != nil {
		if err := checkSignedAs(archive, r.chart, entry.Version); err != nil {
			return nil, signer, signature.Errorf("%s: %v",
				repository.reference.Context().Digest(descriptor.Digest.String()), err)
		}
	}
	return archive, signer, nil
}

// checkSignedAs refuses an archive that calls itself another chart or version. A signature covers no tag,
// so whoever can push could otherwise offer an old signed version as the newest, past allowedVersions.
func checkSignedAs(archive []byte, chart, version string) error {
	signed, err := readChartFile(archive)
	if err != nil {
		return err
	}
	wanted, _ := channel.Canonical(version) // Only a tag that is a version is listed.
	if got, _ := channel.Canonical(signed.Text("version")); got != wanted || signed.Text("name") != chart {
		return fmt.Errorf("what was signed is version %.100q of the chart %.100q, but the registry offers it as "+
			"version %s of %s; delete that tag",
			signed.Text("version"), signed.Text("name"), version, chart)
	}
	return nil
}

func readChartFile(archive []byte) (yamldoc.Document, error) {
	tree := newMemoryTree("")
	if err := tree.addArchive(bytes.NewReader(archive), true); err != nil {
		return yamldoc.Document{}, err
	}
	for _, folder := range slices.Sorted(maps.Keys(tree.folders["."])) {
		text, _ := tree.read(path.Join(folder, "Chart.yaml"), maxChannelBytes) // One that is absent holds no document.
		for document, err := range new(yamldoc.Reader).Documents(bytes.NewReader(text)) {
			if err == nil {
				return document, nil
			}
		}
	}
	return yamldoc.Document{}, errors.New("what was signed has no readable Chart.yaml; publish it with helm push")
}
