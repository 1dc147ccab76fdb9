package source

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func newSSHKey(t testing.TB) (ssh.Signer, ed25519.PrivateKey) {
	t.Helper()
	_, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return signer, private
}

// sshServer admits the user git with one key. Like most servers, it has host keys of several types.
type sshServer struct {
	address  string
	hostKey  ssh.PublicKey
	identity ed25519.PrivateKey
}

// inShell runs a command as sshd does.
func inShell(ctx context.Context, command string, channel ssh.Channel) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, isolatedGit...)
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	if in, err := cmd.StdinPipe(); err == nil {
		go func() {
			_, _ = io.Copy(in, channel)
			_ = in.Close()
		}()
		_ = cmd.Run()
	}
}

func startSSH(t *testing.T, run func(ctx context.Context, command string, channel ssh.Channel)) *sshServer {
	t.Helper()
	host, _ := newSSHKey(t)
	user, identity := newSSHKey(t)
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(who ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if who.User() != "git" || !slices.Equal(key.Marshal(), user.PublicKey().Marshal()) {
				return nil, errors.New("unknown key")
			}
			return &ssh.Permissions{}, nil
		},
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	preferred, err := ssh.NewSignerFromKey(private)
	must(t, err)
	config.AddHostKey(preferred)
	config.AddHostKey(host)

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(connection net.Conn) {
		defer connection.Close()
		_, channels, requests, err := ssh.NewServerConn(connection, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range channels {
			channel, requests, err := offered.Accept()
			if err != nil {
				return
			}
			var asked struct{ Command string }
			request := <-requests
			if request != nil && ssh.Unmarshal(request.Payload, &asked) == nil && request.Reply(true, nil) == nil {
				run(t.Context(), asked.Command, channel)
			}
			_ = channel.Close()
		}
	}
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go serve(connection)
		}
	}()
	return &sshServer{listener.Addr().String(), host.PublicKey(), identity}
}

func pemOf(t *testing.T, key ed25519.PrivateKey) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	return string(pem.EncodeToMemory(block))
}

// spec has a good Secret, with the given keys and values put over it.
func (s *sshServer) spec(t *testing.T, repository string, changes map[string]string) Spec {
	t.Helper()
	texts := map[string]string{
		"identity":    pemOf(t, s.identity),
		"known_hosts": knownhosts.Line([]string{s.address}, s.hostKey),
	}
	maps.Copy(texts, changes)
	spec := Spec{URL: "git+ssh://git@" + s.address + repository, Secret: map[string][]byte{}}
	for key, text := range texts {
		spec.Secret[key] = []byte(text)
	}
	return spec
}

func TestGitOverSSH(t *testing.T) {
	r, _, _, _ := serveGit(t)
	server := startSSH(t, inShell)
	s := mustNew(t, server.spec(t, r.dir, nil))
	_, err := list(t, s)
	wantError(t, err, nil, "the repository is empty")

	first := r.commit(inFolder("channels", layout))
	checkServesLayout(t, s, true)
	r.commit(map[string]string{"channels/stable": "manifests: [{version: 1.0.0}]"})
	if listing := mustList(t, s); len(listing.Channels["stable"]) != 1 {
		t.Errorf("the new commit was missed: %+v", listing)
	}
	checkServesLayout(t, mustNew(t, server.spec(t, r.dir+"?ref="+first, nil)), true)
	_, err = list(t, mustNew(t, server.spec(t, r.dir+"?ref="+strings.Repeat("1", 40), nil)))
	wantError(t, err, nil, "does not give out the commit")

	// A shell reads the path, which must stay one word.
	odd := filepath.Join(t.TempDir(), "it's $HOME; really!")
	must(t, os.Symlink(r.dir, odd))
	mustList(t, mustNew(t, server.spec(t, odd, nil)))

	locked, err := ssh.MarshalPrivateKeyWithPassphrase(server.identity, "", []byte(password))
	must(t, err)
	asWindowsSavesIt := strings.NewReplacer("\n", "\r\n").Replace
	mustList(t, mustNew(t, server.spec(t, r.dir, map[string]string{
		"identity": "\ufeff" + asWindowsSavesIt(string(pem.EncodeToMemory(locked))),
		"password": password + "\r\n",
	})))
	_, err = New(server.spec(t, r.dir, map[string]string{"identity": string(pem.EncodeToMemory(locked))}))
	wantError(t, err, ErrInvalid, "put its passphrase under password")
}

func TestGitOverSSHSaysWhatIsWrong(t *testing.T) {
	server := startSSH(t, inShell)
	stranger, strangersKey := newSSHKey(t)
	for want, changes := range map[string]map[string]string{
		"no such repository, or the key may not read it": nil,
		"it refuses the key in identity":                 {"identity": pemOf(t, strangersKey)},
		ssh.FingerprintSHA256(server.hostKey) + " is not in": {
			"known_hosts": knownhosts.Line([]string{server.address}, stranger.PublicKey()),
		},
	} {
		_, err := list(t, mustNew(t, server.spec(t, filepath.Join(t.TempDir(), "absent"), changes)))
		wantError(t, err, nil, want)
	}
	for want, changes := range map[string]map[string]string{
		"the server's key under known_hosts": {"known_hosts": ""},
		"has no key for [127.0.0.1]:":        {"known_hosts": knownhosts.Line([]string{"127.0.0.1"}, server.hostKey)},
		"is not a private key":               {"identity": string(ssh.MarshalAuthorizedKey(stranger.PublicKey()))},
	} {
		_, err := New(server.spec(t, "/a", changes))
		wantError(t, err, ErrInvalid, want)
	}
	for want, url := range map[string]string{
		"a slash and not a colon": "git+ssh://git@example.test:team/channels.git",
		"holds credentials":       "git+ssh://git:" + password + "@example.test/a",
		"names no repository":     "git+ssh://" + server.address,
		"has an SSH key":          "git+https://example.test/a",
	} {
		_, err := New(Spec{URL: url, Secret: server.spec(t, "", nil).Secret})
		wantError(t, err, ErrInvalid, want)
	}
}

func TestGitOverSSHStopsReadingAnEndlessPack(t *testing.T) {
	server := startSSH(t, func(_ context.Context, _ string, channel ssh.Channel) {
		lines := pktline.NewEncoder(channel)
		err := errors.Join(lines.EncodeString(strings.Repeat("1", 40)+" HEAD\x00shallow\n"), lines.Flush(),
			lines.Flush(), lines.EncodeString("NAK\n"))
		for chunk := make([]byte, 1<<16); err == nil; {
			_, err = channel.Write(chunk)
		}
	})
	_, err := list(t, mustNew(t, server.spec(t, "/a", nil)))
	wantError(t, err, ErrInvalid, "128 MiB")
}

func TestGitOverSSHCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := startSSH(t, func(lifetime context.Context, _ string, _ ssh.Channel) {
		cancel()
		<-lifetime.Done()
	})
	if _, err := mustNew(t, server.spec(t, "/a", nil)).List(ctx, "example", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
