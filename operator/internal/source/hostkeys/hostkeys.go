// Package hostkeys checks an SSH server against the text of a known_hosts file. The library's own
// package knownhosts reads only files on disk, and a source writes none.
package hostkeys

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // OpenSSH hashes the names in known_hosts with it.
	"encoding/base64"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Keys are the entries of a known_hosts file for one host.
type Keys struct {
	keys, authorities, revoked []ssh.PublicKey
}

// Parse fails if a line is malformed, or if none names the host.
func Parse(text, hostPort string) (*Keys, error) {
	host, name, number := &Keys{}, strings.ToLower(knownhosts.Normalize(hostPort)), 0
	for line := range strings.Lines(text) {
		number++
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		// A comment may follow the key, and the library takes only one word of it.
		wanted := 3
		if strings.HasPrefix(fields[0], "@") {
			wanted++
		}
		entry := strings.Join(fields[:min(wanted, len(fields))], " ")
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts([]byte(entry))
		list := map[string]*[]ssh.PublicKey{
			"":               &host.keys,
			"cert-authority": &host.authorities,
			"revoked":        &host.revoked,
		}[marker]
		if err != nil || list == nil {
			return nil, fmt.Errorf("line %d of known_hosts in the source's Secret is not a host with its key; "+
				"write what ssh-keyscan prints", number)
		}
		if namesHost(patterns, name) {
			*list = append(*list, key)
		}
	}
	if len(host.keys)+len(host.authorities) == 0 {
		return nil, fmt.Errorf(
			"known_hosts in the source's Secret has no key for %s; add what ssh-keyscan prints for that host and port",
			name)
	}
	return host, nil
}

func namesHost(patterns []string, name string) (named bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchesHost(pattern, name) {
			named = true
			if negated {
				return false
			}
		}
	}
	return named
}

func matchesHost(pattern, name string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, _ := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	quoted := regexp.QuoteMeta(strings.ToLower(knownhosts.Normalize(pattern)))
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted)
	matches, _ := regexp.MatchString("^"+expression+"$", name)
	return matches
}

// Algorithms makes a server that has several keys present one that is known.
func (h *Keys) Algorithms() (algorithms []string) {
	if len(h.authorities) > 0 {
		algorithms = []string{
			ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
			ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
		}
	}
	for _, key := range h.keys {
		if key.Type() == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		algorithms = append(algorithms, key.Type())
	}
	return algorithms
}

// UnknownError is the fingerprint of a key that known_hosts does not vouch for.
type UnknownError string

func (k UnknownError) Error() string {
	return fmt.Sprintf("its host key %s is not in known_hosts, or is revoked there; "+
		"if its owner has replaced the key, update the source's Secret", string(k))
}

// Check is an ssh.HostKeyCallback.
func (h *Keys) Check(hostPort string, remote net.Addr, key ssh.PublicKey) error {
	has := func(keys []ssh.PublicKey, key ssh.PublicKey) bool {
		return slices.ContainsFunc(keys, func(other ssh.PublicKey) bool {
			return bytes.Equal(key.Marshal(), other.Marshal())
		})
	}
	trusted := has(h.keys, key)
	if certificate, ok := key.(*ssh.Certificate); ok {
		checker := ssh.CertChecker{IsHostAuthority: func(authority ssh.PublicKey, _ string) bool {
			return has(h.authorities, authority) && !has(h.revoked, authority)
		}}
		trusted = checker.CheckHostKey(hostPort, remote, key) == nil || has(h.keys, certificate.Key)
		key = certificate.Key
	}
	if !trusted || has(h.revoked, key) {
		return UnknownError(ssh.FingerprintSHA256(key))
	}
	return nil
}
