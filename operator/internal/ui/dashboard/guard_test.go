package dashboard

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestOnlyItsOwnPageDrivesIt(t *testing.T) {
	t.Parallel()
	c := world.Case(t, "guarded")
	target := c.ContextIn(c.Tenant("a", ""))
	server := serveAdmin(c, Options{})
	address := server.listener.Addr().String()
	own := "http://" + address
	const pause = `{"kind": "Context", "namespace": "guarded-a", "name": "guarded"}`
	const windows = `"spec": {"appliesTo": {"contexts": ["guarded"]}, ` +
		`"windows": [{"kind": "deny", "start": "2020-01-01T00:00:00Z"}]}`

	// The one that is let through comes last.
	for _, tc := range []struct {
		name, method, path, host, origin, token, body string
		want                                          int
	}{
		{name: "no token", origin: own, want: http.StatusUnauthorized},
		{name: "wrong token", origin: own, token: "guess", want: http.StatusUnauthorized},
		{name: "reading without a token", method: http.MethodGet, path: "/api/stream", want: http.StatusUnauthorized},
		{name: "no origin", token: server.token, want: http.StatusForbidden},
		{name: "another site", origin: "https://example.com", token: server.token, want: http.StatusForbidden},
		{name: "another port", origin: "http://127.0.0.1:1", token: server.token, want: http.StatusForbidden},
		{
			name:   "a rebound name",
			host:   "example.com",
			origin: "http://example.com",
			token:  server.token,
			want:   http.StatusForbidden,
		},
		{name: "a change by GET", method: http.MethodGet, origin: own, token: server.token, want: http.StatusNotFound},
		{
			name:   "another kind",
			origin: own,
			token:  server.token,
			body:   `{"kind": "Secret", "name": "x"}`,
			want:   http.StatusUnprocessableEntity,
		},
		{
			name: "a window that lost its namespace", path: "/api/add-window", origin: own, token: server.token,
			body: `{"kind": "ReconcileWindow", "name": "x", ` + windows + `}`, want: http.StatusUnprocessableEntity,
		},
		{name: "its own page", origin: own, token: server.token, want: http.StatusOK},
	} {
		request, err := http.NewRequestWithContext(t.Context(), cmp.Or(tc.method, http.MethodPost),
			own+cmp.Or(tc.path, "/api/pause"), strings.NewReader(cmp.Or(tc.body, pause)))
		c.Must(err)
		request.Host = cmp.Or(tc.host, address)
		request.Header.Set("Origin", tc.origin)
		request.Header.Set("Authorization", "Bearer "+tc.token)
		response, err := http.DefaultClient.Do(request)
		c.Must(err)
		response.Body.Close()
		c.Must(c.Get(target))
		paused := target.Annotations[v1alpha1.PauseAnnotation] != ""
		if response.StatusCode != tc.want || paused != (tc.want == http.StatusOK) {
			t.Errorf("%s: got %s and paused=%t, want %d", tc.name, response.Status, paused, tc.want)
		}
	}
}
