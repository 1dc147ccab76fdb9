// Package statedir keeps the files that outlive a restart of the proxy: its certificate, and the folder that the
// controller takes for its ServiceAccount's.
package statedir

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Certificate returns the certificate with which to serve at ip, and the CA that signed it, as PEM. It makes them
// only once, because a controller reads its CA only when it starts.
func Certificate(dir string, ip net.IP) (tls.Certificate, []byte, error) {
	path := filepath.Join(dir, "tls.pem")
	stored, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		return tls.Certificate{}, nil, err
	}
	pair, err := tls.X509KeyPair(stored, stored)
	if err != nil || len(pair.Certificate) != 2 || pair.Leaf.VerifyHostname(ip.String()) != nil {
		pair, err = create(path, ip)
		if err != nil {
			return tls.Certificate{}, nil, err
		}
	}
	ca := encode("CERTIFICATE", pair.Certificate[1])
	pair.Certificate = pair.Certificate[:1]
	return pair, ca, nil
}

// create makes a CA and a leaf, because rustls refuses a CA as a server's certificate. The CA's key is thrown away.
func create(path string, ip net.IP) (tls.Certificate, error) {
	ca, caKey, err := template("stagger-proxy-ca")
	if err != nil {
		return tls.Certificate{}, err
	}
	ca.IsCA, ca.MaxPathLenZero, ca.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return tls.Certificate{}, err
	}

	leaf, key, err := template("stagger-proxy")
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	leaf.IPAddresses, leaf.DNSNames = []net.IP{ip}, []string{"localhost"}
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}

	all := slices.Concat(encode("PRIVATE KEY", keyDER), encode("CERTIFICATE", leafDER), encode("CERTIFICATE", caDER))
	if err := writeAtomically(path, all, 0o600); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(all, all)
}

func template(name string) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, nil, err
	}
	id := sha256.Sum256(public)
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name},
		// The node's clock may be corrected after the pod's start, and nothing renews the certificate.
		NotBefore:             time.Now().AddDate(-1, 0, 0),
		NotAfter:              time.Now().AddDate(20, 0, 0),
		SubjectKeyId:          id[:20],
		BasicConstraintsValid: true,
	}, key, nil
}

func encode(blockType string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})
}
