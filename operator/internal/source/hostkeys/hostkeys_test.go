package hostkeys

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func newKey(t testing.TB) ssh.Signer {
	t.Helper()
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize]))
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func authorizedForm(signer ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

func accepts(text, hostPort string, key ssh.PublicKey) bool {
	host, err := Parse(text, hostPort)
	return err == nil && host.Check(hostPort, nil, key) == nil
}

func TestKnownHosts(t *testing.T) {
	host := newKey(t)
	other := newKey(t)
	fill := strings.NewReplacer("KEY", authorizedForm(host), "OTHER", authorizedForm(other)).Replace
	for text, want := range map[string]bool{
		"git.example.test KEY": true,
		"# git.example.test:22 SSH-2.0\r\n\r\n  Git.Example.Test,192.0.2.1\tKEY from the wiki\r\n": true,
		"git.example.test OTHER\ngit.example.test KEY":                                             true,
		"*.example.test KEY":                           true,
		"g?t.example.test KEY":                         true,
		"[git.example.test]:22 KEY":                    true,
		"git.example.test OTHER":                       false,
		"git.example.test OTHER\nweb.example.test KEY": false,
		"gitxexample.test KEY":                         false,
		"[git.example.test]:2222 KEY":                  false,
		"*.example.test,!git.example.test KEY":         false,
		"git.example.test KEY\n@revoked * KEY":         false,
		"@cert-authority git.example.test KEY":         false,
	} {
		if got := accepts(fill(text), "git.example.test:22", host.PublicKey()); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
	hashed := knownhosts.HashHostname("[git.example.test]:2222") + fill(" KEY")
	if !accepts(hashed, "git.example.test:2222", host.PublicKey()) ||
		accepts(hashed, "git.example.test:22", host.PublicKey()) {
		t.Error("a hashed name must match its own host and port, and no other")
	}
	for _, line := range []string{"KEY", "git.example.test ssh-ed25519 AAAA", "@trusted git.example.test KEY"} {
		_, err := Parse(fill("git.example.test KEY\n"+line), "git.example.test:22")
		if !strings.Contains(fmt.Sprint(err), "line 2 of known_hosts") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func TestHostCertificates(t *testing.T) {
	host := newKey(t)
	authority := newKey(t)
	certificate := &ssh.Certificate{
		Key:             host.PublicKey(),
		CertType:        ssh.HostCert,
		ValidPrincipals: []string{"git.example.test"},
		ValidBefore:     ssh.CertTimeInfinity,
	}
	if err := certificate.SignCert(rand.Reader, authority); err != nil {
		t.Fatal(err)
	}
	trusted := "@cert-authority *.example.test " + authorizedForm(authority)
	if !accepts(trusted, "git.example.test:22", certificate) {
		t.Error("a certificate of the authority was refused")
	}
	if accepts(trusted, "web.example.test:22", certificate) {
		t.Error("another host's certificate was accepted")
	}
	for _, revoked := range []ssh.Signer{host, authority} {
		if accepts(trusted+"\n@revoked * "+authorizedForm(revoked), "git.example.test:22", certificate) {
			t.Error("a revoked key was accepted")
		}
	}
}

func FuzzKnownHosts(f *testing.F) {
	listed := newKey(f)
	stranger := newKey(f)
	for _, hosts := range []string{
		"git.example.test", "@cert-authority *,!a", "@revoked *", knownhosts.HashHostname("git.example.test"),
	} {
		f.Add(hosts + " " + authorizedForm(listed) + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if accepts(text, "git.example.test:22", stranger.PublicKey()) {
			t.Errorf("%q accepts a key that it does not hold", text)
		}
	})
}
