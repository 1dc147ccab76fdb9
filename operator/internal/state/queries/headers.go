package queries

import (
	"context"
	"net/http"
	"strings"
)

type headersKey struct{}

// withHeaders puts a job's headers into the context of its request, because jobs share a server's client.
func withHeaders(ctx context.Context, headers map[string]string) context.Context {
	return context.WithValue(ctx, headersKey{}, headers)
}

// headerTransport adds a job's headers to the requests for one host. It works below the HTTP client,
// which would copy them to any host that a redirect names.
type headerTransport struct {
	next http.RoundTripper
	host string
}

func (h headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	headers, _ := request.Context().Value(headersKey{}).(map[string]string)
	if len(headers) > 0 && strings.EqualFold(request.URL.Host, h.host) {
		request = request.Clone(request.Context())
		for name, value := range headers {
			request.Header.Set(name, value)
		}
	}
	return h.next.RoundTrip(request)
}
