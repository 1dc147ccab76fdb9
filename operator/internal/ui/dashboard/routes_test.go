package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// A script sends no preview with a change, and reads the stream as lines of JSON.
func TestAScriptCanUseTheRoutes(t *testing.T) {
	c := parallel(t, "script")
	a := fleet(c, "", "a")[0]
	server := serveAdmin(c, only(a))
	own := "http://" + server.listener.Addr().String()
	call := func(method, path, body string, into any) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, own+"/api/"+path, strings.NewReader(body))
		c.Must(err)
		request.Header.Set("Origin", own)
		request.Header.Set("Authorization", "Bearer "+server.token)
		response, err := http.DefaultClient.Do(request)
		c.Must(err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: got %s", path, response.Status)
		}
		c.Must(json.NewDecoder(response.Body).Decode(into))
	}

	const target = `"kind": "Context", "namespace": "script-a", "name": "script"`
	var pinned struct{ Warnings []string }
	call(http.MethodPost, "pin", `{`+target+`, "version": "9.0.0"}`, &pinned)
	version := c.Await(a).Spec.Version
	if version != "9.0.0" || !strings.Contains(strings.Join(pinned.Warnings, ""), "no such version") {
		t.Errorf("it is pinned to %q, with the warnings %q", version, pinned.Warnings)
	}
	call(http.MethodPost, "pause", `{`+target+`}`, new(any))
	c.SetContext(a, `windows: [{kind: deny, start: "2020-01-01T00:00:00Z"}]`)
	c.Await(a, scenario.Paused)
	c.Eventually(func() error {
		var first json.RawMessage
		call(http.MethodGet, "stream?start=2027-01-01T00:00:00Z&end=2027-01-08T00:00:00Z", "", &first)
		for _, want := range []string{
			`"context/script-a/script":`,
			`"hold/Context/script-a/script/false/false":`,
			`"stopped":[{"start":"2027-01-01T00:00:00Z"`,
		} {
			if !strings.Contains(string(first), want) {
				return fmt.Errorf("the stream lacks %s: %s", want, first)
			}
		}
		return nil
	})
}
