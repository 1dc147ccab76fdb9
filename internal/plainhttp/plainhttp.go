// Package plainhttp holds the one rule for every server that Stagger logs in to: a token or a
// password is sent only over HTTPS. Loopback is no exception, because a proxy there may pass it on.
package plainhttp

import (
	"errors"
	"net/http"
	"net/url"
)

// ErrCredentials quotes nothing, so it may go into status. The caller adds what to change.
var ErrCredentials = errors.New("a token or a password is not sent over plain HTTP")

// Check refuses an address that is not HTTPS, if there are credentials for it or in it.
func Check(address *url.URL, hasCredentials bool) error {
	if address.Scheme != "https" && (hasCredentials || address.User != nil) {
		return ErrCredentials
	}
	return nil
}

// Guard checks each request of a client, and so also those that a redirect or a library's fallback
// makes. It does not look for the credentials in a request, since some logins put them in the body.
func Guard(next http.RoundTripper, hasCredentials bool) http.RoundTripper {
	return guard{next, hasCredentials}
}

type guard struct {
	next           http.RoundTripper
	hasCredentials bool
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := Check(request.URL, g.hasCredentials); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return g.next.RoundTrip(request)
}
