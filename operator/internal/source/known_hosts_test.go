package source

import (
	"crypto/rand"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func authorizedForm(signer ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

func accepts(text, hostPort string, key ssh.PublicKey) bool {
	host, err := parseKnownHosts(text, hostPort)
	return err == nil && host.check(hostPort, nil, key) == nil
}

func TestKnownHosts(t *testing.T) {
	host, _ := newSSHKey(t)
	other, _ := newSSHKey(t)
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
	if !accepts(hashed, "git.example.test:2222", host.PublicKey()) || accepts(hashed, "git.example.test:22", host.PublicKey()) {
		t.Error("a hashed name must match its own host and port, and no other")
	}
	for _, line := range []string{"KEY", "git.example.test ssh-ed25519 AAAA", "@trusted git.example.test KEY"} {
		_, err := parseKnownHosts(fill("git.example.test KEY\n"+line), "git.example.test:22")
		wantError(t, err, ErrInvalid, "line 2 of known_hosts")
	}
}

func TestHostCertificates(t *testing.T) {
	host, _ := newSSHKey(t)
	authority, _ := newSSHKey(t)
	certificate := &ssh.Certificate{Key: host.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"git.example.test"}, ValidBefore: ssh.CertTimeInfinity}
	must(t, certificate.SignCert(rand.Reader, authority))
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
	listed, _ := newSSHKey(f)
	stranger, _ := newSSHKey(f)
	for _, hosts := range []string{"git.example.test", "@cert-authority *,!a", "@revoked *", knownhosts.HashHostname("git.example.test")} {
		f.Add(hosts + " " + authorizedForm(listed) + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if accepts(text, "git.example.test:22", stranger.PublicKey()) {
			t.Errorf("%q accepts a key that it does not hold", text)
		}
	})
}
