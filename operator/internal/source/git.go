package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

var (
	errEmptyRepository = errors.New("the repository is empty; push the channels, or check source.url")
	errNotGit          = errors.New(
		"its answer is not that of a Git server, or is damaged; check that source.url is the address to clone")
	errUploadRefused = errors.New("it lists a commit but does not send it; if this lasts, check the server")
)

// gitTransport is HTTPS or SSH. Its errors quote nothing that the server sent.
type gitTransport interface {
	advertise(ctx context.Context) (*packp.AdvRefs, error)
	// upload returns a pack. advertise has been called before.
	upload(ctx context.Context, request *packp.UploadPackRequest) ([]byte, error)
}

// gitRemote is one ref of a Git repository.
type gitRemote struct {
	transport       gitTransport
	host, ref, base string
	// offered is from the last look at the refs, for the download that may follow.
	offered *packp.AdvRefs
}

func newGit(address *url.URL, spec Spec) (backend, error) {
	parameters, err := url.ParseQuery(address.RawQuery)
	ref, folder := parameters.Get("ref"), parameters.Get("path")
	parameters.Del("ref")
	parameters.Del("path")
	if err != nil || len(parameters) > 0 || address.Fragment != "" {
		return nil, invalidf("a Git URL takes only ?ref= and &path=; remove the rest")
	}
	if cmp.Or(ref, spec.Ref) != cmp.Or(spec.Ref, ref) || cmp.Or(folder, spec.Path) != cmp.Or(spec.Path, folder) {
		return nil, invalidf("source.url has another ref or path than source.ref or source.path; keep one")
	}
	base, err := cleanPath(cmp.Or(spec.Path, folder))
	if err != nil {
		return nil, err
	}
	remote := &gitRemote{host: address.Host, ref: cmp.Or(spec.Ref, ref), base: base}
	if address.Scheme == "git+ssh" {
		remote.transport, err = newGitSSH(address, spec.Secret)
	} else {
		remote.transport, err = newGitHTTPS(address, spec.Secret)
	}
	return &snapshots{base: base, remote: remote}, err
}

func (g *gitRemote) latest(ctx context.Context) (string, error) {
	g.offered = nil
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
	return "", fmt.Errorf("the repository has no branch or tag %q; correct source.ref (a commit needs all 40 digits)",
		g.ref)
}

func (g *gitRemote) connect(ctx context.Context) (err error) {
	g.offered, err = g.transport.advertise(ctx)
	if err != nil {
		g.offered = nil
		return explainRemote(g.host, err)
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
	multiACK := capability.MultiACK
	if g.offered.Capabilities.Supports(capability.MultiACKDetailed) {
		multiACK = capability.MultiACKDetailed
	}
	for _, wanted := range []capability.Capability{
		multiACK, capability.Shallow, capability.OFSDelta, capability.NoProgress,
	} {
		if g.offered.Capabilities.Supports(wanted) {
			if err := request.Capabilities.Set(wanted); err != nil {
				return nil, err
			}
		}
	}
	pack, err := g.transport.upload(ctx, request)
	if errors.Is(err, errUploadRefused) && plumbing.IsHash(g.ref) {
		return nil, fmt.Errorf(
			"the repository does not give out the commit %s; check source.ref, or name a tag of that commit", id)
	} else if err != nil {
		return nil, explainRemote(g.host, err)
	}
	content, err := unpackCommit(pack, id, g.base)
	if err != nil && !errors.Is(err, ErrInvalid) {
		return nil, explainRemote(g.host, errNotGit)
	}
	return content, err
}
