package source

import (
	"crypto/x509"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
)

// credentials are what a source's Secret holds for one host.
type credentials struct {
	authn.AuthConfig
	// roots is nil where the system's are enough.
	roots *x509.CertPool
}

func readSecret(secret map[string][]byte, host string) (credentials, error) {
	// A Secret made from a file usually ends in a newline that is no part of the credential.
	text := func(key string) string { return strings.TrimRight(string(secret[key]), "\r\n") }
	var c credentials
	c.Username, c.Password = text("username"), text("password")
	switch token, config := text("token"), secret[".dockerconfigjson"]; {
	case token != "" && c.Username != "" && c.Password == "":
		c.Password = token
	case token != "":
		c.AuthConfig = authn.AuthConfig{RegistryToken: token}
	case (c.Username == "") != (c.Password == ""):
		return c, invalidf("the source's Secret has only one of username and password; add the other, or use the key token")
	case c.Username != "":
	case config != nil:
		var err error
		if c.AuthConfig, err = dockerLogin(config, host); err != nil {
			return c, err
		}
	case len(secret) > 0 && secret["ca.crt"] == nil:
		return c, invalidf("the source's Secret has none of the keys username and password, token, .dockerconfigjson or ca.crt; rename its keys")
	}
	if bundle := secret["ca.crt"]; len(bundle) > 0 {
		var err error
		if c.roots, err = x509.SystemCertPool(); err != nil {
			c.roots = x509.NewCertPool()
		}
		if !c.roots.AppendCertsFromPEM(bundle) {
			return c, invalidf("ca.crt in the source's Secret holds no certificate; it must be PEM, starting with -----BEGIN CERTIFICATE-----")
		}
	}
	return c, nil
}

func dockerLogin(config []byte, host string) (authn.AuthConfig, error) {
	var parsed struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	if json.Unmarshal(config, &parsed) != nil {
		return authn.AuthConfig{}, invalidf(".dockerconfigjson in the source's Secret is malformed; make it with kubectl create secret docker-registry")
	}
	for _, server := range slices.Sorted(maps.Keys(parsed.Auths)) {
		if loginHost(server) == loginHost(host) {
			return parsed.Auths[server], nil
		}
	}
	return authn.AuthConfig{}, invalidf(".dockerconfigjson in the source's Secret has no entry for %s; add one", host)
}

// loginHost reduces the forms that Docker's configuration has for a server to one.
func loginHost(server string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/")
	return strings.TrimPrefix(strings.ToLower(host), "index.")
}
