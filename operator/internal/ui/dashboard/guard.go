package dashboard

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
)

// With no Trusted Types policy allowed, the browser itself refuses to turn a string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; " +
	"trusted-types 'none'"

// fromThisPageOnly refuses another site's requests, and those to a name that was rebound to this
// machine. The Host may have any port, so that a tunnel works.
func fromThisPageOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy":      contentSecurityPolicy,
			"X-Content-Type-Options":       "nosniff",
			"Cache-Control":                "no-store",
			"Referrer-Policy":              "same-origin",
			"Cross-Origin-Resource-Policy": "same-origin",
			"Cross-Origin-Opener-Policy":   "same-origin",
		} {
			w.Header().Set(name, value)
		}
		host, origin := (&url.URL{Host: r.Host}).Hostname(), r.Header.Get("Origin")
		// Browsers leave Origin out only when they read.
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		switch {
		case host != "127.0.0.1" && host != "localhost":
			http.Error(w, "the dashboard answers only as 127.0.0.1 or localhost", http.StatusForbidden)
		case origin != "http://"+r.Host && (origin != "" || !reads):
			http.Error(w, "the dashboard answers only its own page", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// withToken keeps out this machine's other users. A cookie would not do: it goes to every port.
func (s *Server) withToken(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The subprotocol is the only header that a page can set on a WebSocket.
		token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
			r.Header.Get("Sec-WebSocket-Protocol"))
		if subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1 {
			http.Error(w, "Open the whole address that kubectl stagger ui printed.", http.StatusUnauthorized)
			return
		}
		next(w, r)
	})
}
