package source

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stagger-operator/stagger/internal/plainhttp"
)

// startPlainServer asks for a login, and fails the test if it gets any request.
func startPlainServer(t *testing.T) *httptest.Server {
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was asked for over plain HTTP", r.URL)
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(plain.Close)
	return plain
}

func TestARegistryOnLoopbackGetsNoLoginOverPlainHTTP(t *testing.T) {
	plain, secure := startPlainServer(t), startServer(t, nil)
	for name, answer := range map[string]http.HandlerFunc{
		"the registry itself": nil,
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, plain.URL+r.URL.Path, http.StatusFound)
		},
	} {
		t.Run(name, func(t *testing.T) {
			host := plain.Listener.Addr().String()
			secure.answerWith(answer)
			if answer != nil {
				host = secure.host()
			}
			_, err := list(t, mustNew(t, Spec{URL: "oci://" + host + "/channels", Secret: secure.login()}))
			wantError(t, err, nil, "not sent over plain HTTP; serve the source over HTTPS")
		})
	}
}

func TestTransportSendsNoLoginOverPlainHTTP(t *testing.T) {
	plain, secure := startPlainServer(t), startServer(t, nil)
	get := func(secret map[string][]byte, host, address string) error {
		transport, closeIdle, err := Transport(secret, host)
		must(t, err)
		defer closeIdle()
		response, err := (&http.Client{Transport: transport}).Get(address)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	secure.answerWith(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+r.Host, http.StatusFound)
	})
	for _, secret := range []map[string][]byte{secure.login(), secure.secret("token", password)} {
		for host, address := range map[string]string{
			plain.Listener.Addr().String(): plain.URL,
			secure.host():                  secure.URL,
		} {
			if err := get(secret, host, address); !errors.Is(err, plainhttp.ErrCredentials) {
				t.Errorf("%s: got %v", address, err)
			}
		}
	}

	open := httptest.NewServer(http.NotFoundHandler())
	defer open.Close()
	if err := get(secure.secret(), open.Listener.Addr().String(), open.URL); err != nil {
		t.Errorf("a Secret that holds only a CA gave %v", err)
	}
}
