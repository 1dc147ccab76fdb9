package notifications

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"k8s.io/utils/clock"

	"github.com/stagger-operator/stagger/internal/plainhttp"
	"github.com/stagger-operator/stagger/internal/textfile"
	"github.com/stagger-operator/stagger/operator/internal/decide/notify"
)

// sendTimeout bounds one attempt.
const sendTimeout = 15 * time.Second

// endpoint is what a receiver's Secret holds. No error in this file quotes any of it, nor anything
// that the receiver wrote, which may repeat the request.
type endpoint struct {
	url, token string
	// roots is nil where the system's are enough.
	roots *x509.CertPool
}

func readEndpoint(secret map[string][]byte) (endpoint, error) {
	// A Secret that was made from a file may begin with a byte order mark, and usually ends in a newline.
	text := func(key string) string { return strings.TrimSpace(string(textfile.Decode(secret[key]))) }
	e := endpoint{url: text("url"), token: text("token")}
	parsed, err := url.Parse(e.url)
	switch {
	case e.url == "":
		return endpoint{}, errors.New("its Secret has no key url; add the webhook's address under that key")
	case err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http"):
		return endpoint{}, errors.New(
			"the key url of its Secret must hold one address that begins with https:// or http://")
	case strings.ContainsFunc(e.token, unicode.IsControl):
		return endpoint{}, errors.New("the key token of its Secret must hold a single line")
	}
	if err := plainhttp.Check(parsed, e.token != ""); err != nil {
		return endpoint{}, fmt.Errorf("%w; use an https:// address in its Secret", err)
	}
	if bundle := text("ca.crt"); bundle != "" {
		e.roots, err = x509.SystemCertPool()
		if err != nil {
			e.roots = x509.NewCertPool()
		}
		if !e.roots.AppendCertsFromPEM([]byte(bundle)) {
			return endpoint{}, errors.New(
				"ca.crt in its Secret holds no certificate; it must be PEM, starting with -----BEGIN CERTIFICATE-----")
		}
	}
	return e, nil
}

// post sends one request. With an error, it also gives how long the receiver asked to be left alone.
func (e endpoint) post(
	ctx context.Context, message notify.Request, now clock.PassiveClock,
) (retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(message.Body))
	if err != nil {
		return 0, explainFailure(err)
	}
	request.Header.Set("Content-Type", message.ContentType)
	request.Header.Set("User-Agent", "stagger")
	if e.token != "" {
		request.Header.Set("Authorization", "Bearer "+e.token)
	}
	sender := &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
			TLSClientConfig: &tls.Config{RootCAs: e.roots, MinVersion: tls.VersionTLS12},
		},
		// A redirect would hand the message, the token, and the URL as the referrer to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := sender.Do(request)
	if err != nil {
		return 0, explainFailure(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return 0, nil
	}
	return parseRetryAfter(response.Header.Get("Retry-After"), now.Now()), explainStatus(response.StatusCode)
}

// parseRetryAfter reads a number of seconds or a date, and gives zero for anything else.
func parseRetryAfter(value string, now time.Time) time.Duration {
	// For a number that is too large, ParseUint gives the largest.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, at.Sub(now))
	}
	return 0
}

func explainStatus(code int) error {
	cure := "if this lasts, check the receiver"
	switch {
	case code/100 == 3:
		cure = "Stagger follows no redirect, so put the final address in its Secret"
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		cure = "check the url and the token in its Secret"
	case code == http.StatusNotFound || code == http.StatusGone:
		cure = "check that the webhook still exists, and the url in its Secret"
	case code == http.StatusTooManyRequests:
		cure = "Stagger waits as long as it asks"
	case code/100 == 4:
		cure = "check that the format in spec.notifications suits the receiver"
	}
	return fmt.Errorf("the receiver answers %s; %s",
		strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code))), cure)
}

// explainFailure words an error of net/http anew, because those quote the URL or its host.
func explainFailure(err error) error {
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return errors.New("the receiver's certificate is expired, is for another name, or is not trusted; " +
			"renew it, or put its CA under ca.crt in the Secret")
	}
	if _, is := errors.AsType[*net.DNSError](err); is {
		return errors.New("the receiver's host name does not resolve; check the url in its Secret")
	}
	if network, is := errors.AsType[net.Error](err); is && network.Timeout() {
		return fmt.Errorf("the receiver did not answer within %s; check it, and that the operator may reach it",
			sendTimeout)
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return fmt.Errorf("the receiver cannot be reached (%w); check the url in its Secret, and the network", errno)
	}
	return errors.New(
		"the connection broke off, or the answer was not HTTP; check the scheme and the port of the url in its Secret")
}
