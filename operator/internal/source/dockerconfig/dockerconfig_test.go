package dockerconfig

import (
	"encoding/json"
	"net/url"
	"testing"
)

// dockerConfig has a login for each server, whose user is the server's key.
func dockerConfig(t testing.TB, servers ...string) string {
	t.Helper()
	auths := map[string]map[string]string{}
	for _, server := range servers {
		auths[server] = map[string]string{"username": server, "password": "secret"}
	}
	config, err := json.Marshal(map[string]any{"auths": auths})
	if err != nil {
		t.Fatal(err)
	}
	return string(config)
}

func TestTheLongestMatchOfADockerConfigIsTaken(t *testing.T) {
	config := dockerConfig(t, "r.test", "r.test/apps", "https://r.test/platform/", "r.test/platform/charts",
		"r.test:5000", "*.test", "*.cloud.*.test",
		"https://index.docker.io/v1/", "paths.example/a", "paths.example/b", "lone.example/a")
	for address, want := range map[string]string{
		"r.test/apps/channels:latest":     "r.test/apps",
		"r.test/apps:latest":              "r.test/apps",
		"r.test/platform/channels":        "https://r.test/platform/",
		"r.test/platform/charts/example":  "r.test/platform/charts",
		"r.test/apps-of-others/channels":  "r.test",
		"R.test:443/other":                "r.test",
		"r.test:5000/apps/channels":       "r.test:5000",
		"s.test/apps":                     "*.test",
		"123.cloud.eu.test/channels":      "*.cloud.*.test",
		"docker.io/team/channels":         "https://index.docker.io/v1/",
		"registry-1.docker.io/team/chart": "https://index.docker.io/v1/",
		"lone.example/b":                  "lone.example/a",
		"paths.example/c":                 "",
		"a.b.test/channels":               "",
		"s.test:5000/channels":            "",
	} {
		parsed, err := url.Parse("oci://" + address)
		if err != nil {
			t.Fatal(err)
		}
		c, err := Login(config, parsed)
		if c.Username != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v, want %q", address, c.Username, err, want)
		}
	}
}

func FuzzDockerConfig(f *testing.F) {
	f.Add(dockerConfig(f, "r.test/apps", "*.test", "[r.test"), "/apps/a:1")
	f.Add(`{"auths": {"r.test": {"auth": "YTpi"}}}`, "")
	f.Fuzz(func(t *testing.T, config, path string) {
		first, _ := Login(config, &url.URL{Host: "r.test", Path: path})
		if second, _ := Login(config, &url.URL{Host: "r.test", Path: path}); first != second {
			t.Errorf("took %v, and then %v", first, second)
		}
	})
}
