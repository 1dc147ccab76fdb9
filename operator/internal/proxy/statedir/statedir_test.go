package statedir

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheCertificateSuitsStrictClients(t *testing.T) {
	dir := t.TempDir()
	pair, caPEM, err := Certificate(dir, net.IPv4(127, 1, 2, 3))
	must(t, err)
	block, _ := pem.Decode(caPEM)
	ca, err := x509.ParseCertificate(block.Bytes)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	for name, days := range map[string]int{"127.1.2.3": -30, "localhost": 3650} {
		_, err := pair.Leaf.Verify(
			x509.VerifyOptions{DNSName: name, Roots: roots, CurrentTime: time.Now().AddDate(0, 0, days)})
		must(t, err)
	}
	leaf := pair.Leaf
	if leaf.IsCA || len(ca.SubjectKeyId) == 0 || !bytes.Equal(leaf.AuthorityKeyId, ca.SubjectKeyId) ||
		len(leaf.SubjectKeyId) == 0 || ca.KeyUsage&x509.KeyUsageCertSign == 0 {
		t.Errorf("Python or rustls would refuse the leaf %+v of the CA %+v", leaf, ca)
	}

	_, again, err := Certificate(dir, net.IPv4(127, 1, 2, 3))
	must(t, err)
	_, moved, err := Certificate(dir, net.IPv4(127, 0, 0, 1))
	must(t, err)
	if !bytes.Equal(again, caPEM) || bytes.Equal(moved, caPEM) {
		t.Error("the CA must stay for the same address, and change for another")
	}
}

func TestAnotherUserCanReadTheFolderButNotTheKey(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := t.TempDir()
	_, _, err := Certificate(dir, net.IPv4(127, 0, 0, 1))
	must(t, err)
	for _, linkDir := range []string{"/old", "/new"} {
		account, err := NewServiceAccount(dir, []byte("own "), linkDir, []string{"token"})
		must(t, err)
		must(t, account.SetClusterCA([]byte("cluster")))
	}
	for name, want := range map[string]os.FileMode{
		"tls.pem": 0o600, "serviceaccount": 0o755, "serviceaccount/ca.crt": 0o644,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has the mode %s, want %s", name, info.Mode(), want)
		}
	}
	ca, _ := os.ReadFile(filepath.Join(dir, "serviceaccount", CAName))
	target, _ := os.Readlink(filepath.Join(dir, "serviceaccount", "token"))
	if string(ca) != "own cluster" || target != "/new/token" {
		t.Errorf("got the CA %q and the link %q", ca, target)
	}
}
