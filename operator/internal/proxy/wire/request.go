// Package wire reads and writes the forms of the Kubernetes API that several parts of the proxy need.
package wire

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// JSON is the media type in which the proxy asks and answers, where it does more than pass a request on.
const JSON = "application/json"

var parser = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

// Parse tells what a request asks for, with the API server's own code. That links 2.4 MiB of resident memory.
func Parse(r *http.Request) (*request.RequestInfo, error) { return parser.NewRequestInfo(r) }

// APIPath is the path under which a version of a group is served. Without a version, it is that of the group.
func APIPath(group, version string) string {
	if group == "" {
		return strings.TrimSuffix("/api/"+version, "/")
	}
	return strings.TrimSuffix("/apis/"+group+"/"+version, "/")
}

// IsUpgrade reports whether a request asks to switch to SPDY or WebSocket.
func IsUpgrade(r *http.Request) bool { return r.Header.Get("Upgrade") != "" }

// IsImpersonation reports whether a header, in canonical form, asks to act as somebody else.
func IsImpersonation(header string) bool { return strings.HasPrefix(header, "Impersonate-") }

// JSONHeader returns the caller's headers, credentials included, for a request whose answer the proxy reads itself.
func JSONHeader(caller http.Header) http.Header {
	header := caller.Clone()
	for _, name := range []string{"Accept-Encoding", "Connection", "Content-Length", "Content-Type", "Expect",
		"If-Modified-Since", "If-None-Match", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Range", "Te",
		"Upgrade"} {
		header.Del(name)
	}
	header.Set("Accept", JSON)
	return header
}

// PeekBody returns a body's content if it has at most limit bytes, and nil otherwise. The body can still be read
// from its start afterwards, and then gives any error again.
func PeekBody(body *io.ReadCloser, limit int) []byte {
	original := *body
	data, err := io.ReadAll(io.LimitReader(original, int64(limit)+1))
	var rest io.Reader = original
	if err != nil {
		rest = failingReader{err}
	}
	*body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(data), rest), original}
	if err != nil || len(data) > limit {
		return nil
	}
	return data
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
