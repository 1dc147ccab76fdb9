package notifications

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/utils/clock"

	"github.com/stagger-operator/stagger/operator/internal/decide/notify"
	"github.com/stagger-operator/stagger/tests/harness/receiver"
)

func started(t *testing.T) (*receiver.Receiver, map[string][]byte) {
	r := receiver.Start()
	t.Cleanup(r.Close)
	return r, r.Secret("", "").Data
}

func post(ctx context.Context, secret map[string][]byte) (time.Duration, error) {
	target, err := readEndpoint(secret)
	if err != nil {
		return 0, err
	}
	return target.post(ctx, notify.Request{ContentType: "application/json", Body: []byte("{}")}, clock.RealClock{})
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "very-secret") ||
		strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("got %v, want %q and nothing from the Secret", err, words)
	}
}

func TestASecretInUTF16Works(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		r, secret := started(t)
		for key, value := range secret {
			secret[key], _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(string(value) + "\r\n"))
		}
		if _, err := post(t.Context(), secret); err != nil {
			t.Fatal(err)
		}
		if got := r.Requests()[0].Header.Get("Authorization"); got != "Bearer "+receiver.Token {
			t.Error(got)
		}
	}
}

func TestASecretMadeFromFilesWorks(t *testing.T) {
	r, secret := started(t)
	for key, value := range secret {
		secret[key] = []byte("\ufeff" + strings.ReplaceAll(string(value)+"\n", "\n", "\r\n"))
	}
	r.Answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	if _, err := post(t.Context(), secret); err != nil {
		t.Fatal(err)
	}
	header := r.Requests()[0].Header
	if header.Get("Authorization") != "Bearer "+receiver.Token || header.Get("Content-Type") != "application/json" {
		t.Error(header)
	}
}

func TestABadSecretIsNamedButNotQuoted(t *testing.T) {
	r, good := started(t)
	address := string(good["url"])
	for _, bad := range []struct{ key, value, want string }{
		{"url", "", "no key url"},
		{"url", strings.TrimPrefix(address, "https://"), "begins with https://"},
		{"url", address + "%zz", "begins with https://"},
		{"url", address + "\n" + address, "one address"},
		{"url", strings.Replace(address, "https", "http", 1), "not sent over plain HTTP"},
		{"url", address + "/other", "404 Not Found"},
		{"token", receiver.Token + "\nmore", "single line"},
		{"ca.crt", receiver.Token, "holds no certificate"},
		{"ca.crt", "", "not trusted"},
	} {
		secret := maps.Clone(good)
		secret[bad.key] = []byte(bad.value)
		_, err := post(t.Context(), secret)
		wantError(t, err, bad.want)
	}
	if got := r.Requests(); len(got) > 0 {
		t.Errorf("it got %+v", got)
	}
}

func TestFailuresShowNothingOfTheRequest(t *testing.T) {
	r := receiver.Start()
	secret := r.Secret("", "").Data
	r.Answer(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Retry-After", "30")
		http.Error(w, request.URL.String(), http.StatusTooManyRequests)
	})
	wait, err := post(t.Context(), secret)
	wantError(t, err, "429 Too Many Requests")
	if wait != 30*time.Second {
		t.Errorf("it waits %s", wait)
	}

	r.Answer(func(w http.ResponseWriter, request *http.Request) {
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(connection, "%s\r\n\r\n", request.URL)
			connection.Close()
		}
	})
	_, err = post(t.Context(), secret)
	wantError(t, err, "was not HTTP")

	r.Answer(r.Hang)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = post(ctx, secret)
	wantError(t, err, "did not answer")

	r.Close()
	_, err = post(t.Context(), secret)
	wantError(t, err, "connection refused")
}

func TestNoRedirectIsFollowed(t *testing.T) {
	r, secret := started(t)
	other, otherSecret := started(t)
	for _, code := range []int{http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect} {
		r.Answer(func(w http.ResponseWriter, request *http.Request) {
			http.Redirect(w, request, string(otherSecret["url"]), code)
		})
		_, err := post(t.Context(), secret)
		wantError(t, err, "follows no redirect")
	}
	if got := other.Requests(); len(got) > 0 {
		t.Errorf("the other server got %+v", got)
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"7":                             7 * time.Second,
		"Fri, 01 Jan 2027 00:02:00 GMT": 2 * time.Minute,
		"99999999999999999999":          math.MaxUint32 * time.Second,
		"":                              0,
		"-1":                            0,
		"soon":                          0,
		"Thu, 31 Dec 2026 00:00:00 GMT": 0,
	} {
		if got := parseRetryAfter(value, now); got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
	}
}
