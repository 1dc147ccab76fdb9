package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

// gitRemote is one ref of a Git repository. It speaks the protocol through go-git's sessions, since
// a clone would take a process-wide HTTP client and a pack of any size.
type gitRemote struct {
	address   url.URL
	ref, base string
	http      *failureRecorder

	// session and offered are from the last look at the refs, for the download that may follow.
	session transport.UploadPackSession
	offered *packp.AdvRefs
}

func newGit(address *url.URL, spec Spec) (backend, error) {
	parameters, err := url.ParseQuery(address.RawQuery)
	ref, folder := parameters.Get("ref"), parameters.Get("path")
	parameters.Del("ref")
	parameters.Del("path")
	if err != nil || len(parameters) > 0 || address.Fragment != "" {
		return nil, invalidf("a git+https:// URL takes only ?ref= and &path=; remove the rest")
	}
	if cmp.Or(ref, spec.Ref) != cmp.Or(spec.Ref, ref) || cmp.Or(folder, spec.Path) != cmp.Or(spec.Path, folder) {
		return nil, invalidf("source.url has another ref or path than source.ref or source.path; keep one")
	}
	base, err := cleanPath(cmp.Or(spec.Path, folder))
	if err != nil {
		return nil, err
	}
	c, err := readSecret(spec.Secret, address.Host)
	if err != nil {
		return nil, err
	}
	if c.RegistryToken != "" {
		// Git hosts take a token as the password of any user, and few take it as a bearer's.
		c.Username, c.Password, c.RegistryToken = "x-access-token", c.RegistryToken, ""
	}
	return &snapshots{base: base, remote: &gitRemote{
		address: url.URL{Scheme: "https", Host: address.Host, Path: address.Path},
		ref:     cmp.Or(spec.Ref, ref),
		base:    base,
		http:    &failureRecorder{next: &authenticating{next: newSecureTransport(c), host: address.Host, credentials: c}},
	}}, nil
}

func (g *gitRemote) latest(ctx context.Context) (string, error) {
	g.session, g.offered = nil, nil
	if plumbing.IsHash(g.ref) {
		return g.ref, nil
	}
	if err := g.connect(ctx); err != nil {
		return "", err
	}
	if g.ref == "" || g.ref == "HEAD" {
		if g.offered.Head == nil {
			return "", errors.New("the repository has no default branch; set source.ref")
		}
		return g.offered.Head.String(), nil
	}
	for _, prefix := range []string{"", "refs/tags/", "refs/heads/"} {
		if hash, found := g.offered.References[prefix+g.ref]; found {
			return hash.String(), nil
		}
	}
	return "", fmt.Errorf("the repository has no branch or tag %q; correct source.ref (a commit needs all 40 digits)", g.ref)
}

func (g *gitRemote) connect(ctx context.Context) error {
	g.http.failure = nil
	endpoint, err := transport.NewEndpoint(g.address.String())
	if err != nil {
		return g.fail(err)
	}
	if g.session, err = githttp.NewClient(&http.Client{Transport: g.http}).NewUploadPackSession(endpoint, nil); err != nil {
		return g.fail(err)
	}
	if g.offered, err = g.session.AdvertisedReferencesContext(ctx); err != nil {
		return g.fail(err)
	}
	return nil
}

func (g *gitRemote) download(ctx context.Context, id string) (*memoryTree, error) {
	if g.offered == nil {
		if err := g.connect(ctx); err != nil {
			return nil, err
		}
	}
	request := packp.NewUploadPackRequest()
	request.Wants = []plumbing.Hash{plumbing.NewHash(id)}
	request.Depth = packp.DepthCommits(1)
	for _, wanted := range []capability.Capability{capability.Shallow, capability.OFSDelta, capability.NoProgress} {
		if g.offered.Capabilities.Supports(wanted) {
			if err := request.Capabilities.Set(wanted); err != nil {
				return nil, err
			}
		}
	}
	response, err := g.session.UploadPack(ctx, request)
	if err != nil {
		if g.http.failure == nil && plumbing.IsHash(g.ref) {
			return nil, fmt.Errorf("the repository does not give out the commit %s; check source.ref, or name a tag of that commit", id)
		}
		return nil, g.fail(err)
	}
	defer func() { _ = response.Close() }()
	pack, err := io.ReadAll(response)
	if err != nil {
		return nil, g.fail(err)
	}
	content, err := unpackCommit(pack, id, g.base)
	if err != nil {
		return nil, g.fail(err)
	}
	return content, nil
}

// fail leaves out go-git's words, which quote what the server sent.
func (g *gitRemote) fail(err error) error {
	switch {
	case errors.Is(err, ErrInvalid):
	case g.http.failure != nil:
		err = g.http.failure
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		err = errors.New("the repository is empty; push the channels, or check source.url")
	default:
		err = errors.New("its answer is not that of a Git server, or is damaged; check that source.url is the address to clone")
	}
	return explainRemote(g.address.Host, err)
}

// failureRecorder keeps the cause that go-git's errors lose, and bounds every answer.
type failureRecorder struct {
	next    http.RoundTripper
	failure error
}

func (r *failureRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		err = statusError(response.StatusCode)
	}
	if err != nil {
		r.failure = err
		return nil, err
	}
	response.Body = &recordedBody{ReadCloser: response.Body, recorder: r}
	return response, nil
}

type recordedBody struct {
	io.ReadCloser
	recorder *failureRecorder
	bytes    int64
}

func (b *recordedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.bytes += int64(n); b.bytes > maxDownloadBytes {
		err = errDownloadTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.recorder.failure = err
	}
	return n, err
}
