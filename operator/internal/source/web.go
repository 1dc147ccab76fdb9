package source

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kubebuilder-declarative-pattern/pkg/patterns/addon/pkg/loaders"
)

// manifestFile is the one file of a version that the layout promises over HTTP.
const manifestFile = "manifest.yaml"

// web is a folder on an HTTPS server.
type web struct {
	base   *url.URL
	client *http.Client
	// channels holds the last answer for each channel, to make the next request conditional.
	channels map[string]answer
}

type answer struct {
	body               []byte
	etag, lastModified string
}

func newWeb(address *url.URL, spec Spec) (backend, error) {
	c, err := readSecret(spec.Secret, address.Host)
	if err != nil {
		return nil, err
	}
	base, err := cleanPath(spec.Path)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &authenticating{next: newSecureTransport(c), host: address.Host, credentials: c}}
	return &web{base: address.JoinPath(base), client: client, channels: map[string]answer{}}, nil
}

func (w *web) open(_ context.Context, q query) (repository, error) {
	return &webRepository{web: w, query: q}, nil
}

// get returns previous where the file has not changed.
func (w *web) get(ctx context.Context, file string, limit int64, previous answer) (answer, error) {
	// Object stores read a bare + in a path as a space.
	address := w.base.JoinPath(strings.NewReplacer("+", "%2B", "%", "%25").Replace(file))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return answer{}, explainRemote(w.base.Host, err)
	}
	if previous.etag != "" {
		request.Header.Set("If-None-Match", previous.etag)
	} else if previous.lastModified != "" {
		request.Header.Set("If-Modified-Since", previous.lastModified)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return answer{}, explainRemote(w.base.Host, err)
	}
	defer func() { _ = response.Body.Close() }()

	switch status := response.StatusCode; {
	case status == http.StatusNotModified && previous.body != nil:
		return previous, nil
	case status == http.StatusNotFound || status == http.StatusGone:
		return answer{}, notFoundf("%s answers %d for %s", w.base.Host, status, file)
	case status != http.StatusOK:
		return answer{}, explainRemote(w.base.Host, statusError(status))
	case response.ContentLength > limit:
		return answer{}, errOverLimit
	}
	body, err := readAtMost(response.Body, limit)
	if errors.Is(err, errOverLimit) {
		return answer{}, err
	}
	if err != nil {
		return answer{}, explainRemote(w.base.Host, err)
	}
	next := answer{body: body, etag: response.Header.Get("ETag")}
	// Dates have whole seconds, so a file from this very second may change again unnoticed.
	if modified := response.Header.Get("Last-Modified"); modified != response.Header.Get("Date") {
		next.lastModified = modified
	}
	return next, nil
}

type webRepository struct {
	*web
	query
}

func (r *webRepository) LoadChannel(ctx context.Context, name string) (*loaders.Channel, error) {
	got, err := r.get(ctx, name, maxChannelBytes, r.channels[name])
	if errors.Is(err, errOverLimit) {
		return nil, errChannelTooLarge
	}
	if err != nil {
		return nil, err
	}
	r.channels[name] = got
	return decodeChannel(got.body, r.packageName)
}

func (r *webRepository) LoadManifest(ctx context.Context, packageName, version string) (map[string]string, error) {
	names, err := r.fileNames()
	if err != nil {
		return nil, err
	}
	fetch := func(folder string) (map[string]string, error) {
		return readPackage(names, func(name string, limit int64) ([]byte, error) {
			got, err := r.get(ctx, path.Join("packages", packageName, folder, name), limit, answer{})
			return got.body, err
		})
	}
	files, missing := fetch(version)
	if !errors.Is(missing, ErrNotFound) {
		return files, missing
	}
	if files, err = fetch("v" + version); errors.Is(err, ErrNotFound) {
		return nil, notFoundf("version %s not found: %v", version, missing)
	}
	return files, err
}

// fileNames turns patterns into names, since a server's folders cannot be listed.
func (r *webRepository) fileNames() ([]string, error) {
	if slices.Equal(r.patterns, defaultPatterns) {
		return []string{manifestFile}, nil
	}
	var names []string
	for _, pattern := range r.patterns {
		if matched, _ := path.Match(pattern, manifestFile); matched {
			pattern = manifestFile
		}
		if strings.ContainsAny(pattern, `*?[\`) {
			return nil, invalidf("source.files: %q is a glob, but a folder cannot be listed over HTTPS; name each file, or use one %s", pattern, manifestFile)
		}
		names = append(names, pattern)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (r *webRepository) versions() ([]string, bool, error) { return nil, false, nil }
func (r *webRepository) revision() string                  { return "" }
func (r *webRepository) close()                            {}
