package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh"

	"github.com/stagger-operator/stagger/operator/internal/source/hostkeys"
)

// gitSSH runs git-upload-pack over SSH. go-git's own transport cannot be cancelled while it
// connects, reads the user's SSH configuration, and takes an answer of any size.
type gitSSH struct {
	hostPort, command string
	config            *ssh.ClientConfig
}

func newGitSSH(address *url.URL, secret map[string][]byte) (*gitSSH, error) {
	identity, knownHosts := secretText(secret, "identity"), secretText(secret, "known_hosts")
	if identity == "" || knownHosts == "" {
		return nil, invalidf("a git+ssh:// source needs source.secretRef, with a private key under identity and the " +
			"server's key under known_hosts")
	}
	key, err := parseIdentity(identity, secretText(secret, "password"))
	if err != nil {
		return nil, err
	}
	hostPort := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "22"))
	host, err := hostkeys.Parse(knownHosts, hostPort)
	if err != nil {
		return nil, invalidf("%v", err)
	}
	repository := address.Path
	switch {
	case strings.Trim(repository, "/") == "":
		return nil, invalidf(
			"source.url names no repository; write it like git+ssh://git@example.com/team/channels.git")
	case strings.HasPrefix(repository, "/~"):
		repository = repository[1:]
	}
	return &gitSSH{
		hostPort: hostPort,
		// The server gives this to a shell.
		command: transport.UploadPackServiceName + " '" +
			strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(repository) + "'",
		config: &ssh.ClientConfig{
			User: cmp.Or(address.User.Username(), "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(key)},
			HostKeyCallback: host.Check, HostKeyAlgorithms: host.Algorithms(),
		},
	}, nil
}

func parseIdentity(identity, passphrase string) (ssh.Signer, error) {
	key, err := ssh.ParsePrivateKey([]byte(identity))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		key, err = ssh.ParsePrivateKeyWithPassphrase([]byte(identity), []byte(passphrase))
		if err != nil {
			return nil, invalidf("identity in the source's Secret is locked; put its passphrase under password")
		}
	}
	if err != nil {
		return nil, invalidf("identity in the source's Secret is not a private key; " +
			"use the file that ssh-keygen writes without .pub, which starts with -----BEGIN")
	}
	return key, nil
}

func (g *gitSSH) advertise(ctx context.Context) (*packp.AdvRefs, error) {
	return g.session(ctx, func(in io.WriteCloser, _ io.Reader) error {
		// This says goodbye, so that the server logs no error. The refs are known either way.
		_ = pktline.NewEncoder(in).Flush()
		return nil
	})
}

func (g *gitSSH) upload(ctx context.Context, request *packp.UploadPackRequest) (pack []byte, err error) {
	_, err = g.session(ctx, func(in io.WriteCloser, out io.Reader) error {
		err := errors.Join(request.UploadRequest.Encode(in), pktline.NewEncoder(in).EncodeString("done\n"))
		if err != nil {
			return err
		}
		response := packp.NewUploadPackResponse(request)
		if err := response.Decode(io.NopCloser(out)); err != nil {
			return errUploadRefused
		}
		pack, err = io.ReadAll(response)
		return err
	})
	return pack, err
}

// session connects, reads the refs, and leaves the rest of the exchange to then.
func (g *gitSSH) session(
	ctx context.Context, then func(in io.WriteCloser, out io.Reader) error,
) (_ *packp.AdvRefs, err error) {
	// Ending the context closes the connection, which ends whatever waits on it.
	ctx, cancel := context.WithCancelCause(ctx)
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		cancel(nil)
	}()
	silence := time.AfterFunc(answerTimeout, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()

	client, err := g.connect(ctx)
	if err != nil {
		return nil, err
	}
	// The library's Session would keep all that the server writes to standard error.
	channel, requests, err := client.OpenChannel("session", nil)
	if err != nil {
		return nil, errNoRepository
	}
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(io.Discard, channel.Stderr()) }()
	if started, _ := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{g.command})); !started {
		return nil, errNoRepository
	}
	out := &boundedAnswer{ReadCloser: channel, failed: cancel}
	offered := packp.NewAdvRefs()
	err = offered.Decode(out)
	_, refused := errors.AsType[*pktline.ErrorLine](err)
	switch {
	case errors.Is(err, packp.ErrEmptyAdvRefs) || (err == nil && offered.IsEmpty()):
		return nil, errEmptyRepository
	case errors.Is(err, packp.ErrEmptyInput) || refused:
		return nil, errNoRepository
	case err != nil:
		return nil, errNotGit
	}
	silence.Stop()
	return offered, then(channel, out)
}

var errNoRepository = errors.New("it has no such repository, or the key may not read it; check source.url, " +
	"and add the key to the repository as a deploy key")

func (g *gitSSH) connect(ctx context.Context) (*ssh.Client, error) {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", g.hostPort)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	secured, channels, requests, err := ssh.NewClientConn(connection, g.hostPort, g.config)
	if err == nil {
		return ssh.NewClient(secured, channels, requests), nil
	}
	// The library's words hold addresses that differ each time, and what the server sent.
	if unknown, ok := errors.AsType[hostkeys.UnknownError](err); ok {
		return nil, unknown
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && mismatch.What == "host key" {
		return nil, errors.New(
			"it has no host key of a type that known_hosts lists; add what ssh-keyscan prints for it")
	}
	if strings.Contains(err.Error(), "unable to authenticate") {
		return nil, errors.New("it refuses the key in identity; add its public half to the repository as a deploy " +
			"key, and check the user in source.url")
	}
	return nil, errors.New("the SSH handshake failed; check the host and the port in source.url")
}
