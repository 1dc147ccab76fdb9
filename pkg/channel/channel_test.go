package channel

import (
	"strings"
	"testing"
)

func TestParseChannel(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffmanifests:\r\n- version: 1.2.3\r\n- version: v1.2.3\r\n":                  "1.2.3",
		"---\nmanifests: [{version: 1.10.0}]\n---\n---\nmanifests: [{version: 1.9.0}]\n": "1.9.0 1.10.0",
		`{"manifests": [{"name": "example", "version": "1.0.0"}]}`:                       "1.0.0",
		"manifests: [{name: other, version: junk}]":                                      "",
		"manifests: []": "",
	} {
		if got, err := ParseChannel([]byte(text), "example"); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseChannelRefusesByName(t *testing.T) {
	for text, want := range map[string]string{
		"manifests: [{version: 1.10}]":                  `entry 1: "1.10" is not a version`,
		"manifests: [{package: other, version: 1.0.0}]": `"package" is unknown`,
		"manifests: [{name: Example, version: 1.0.0}]":  `write the name as "example"`,
		"Manifests: []":                `write "manifests"`,
		"manifests: [{name: example}]": "entry 1 has no version",
		"manifests: [1.0.0]":           "expected keys and values",
		"# nothing\n":                  "the file is empty",
		strings.Repeat("#", 2<<20):     "larger than 1 MiB",
	} {
		if _, err := ParseChannel([]byte(text), "example"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseChannel(f *testing.F) {
	f.Add([]byte("manifests:\n- {name: example, version: v1.2.3}\n- version: 1.0.0-a+b\n"))
	f.Add([]byte("manifests: [&a {version: 1.0.0}, {<<: *a}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		versions, _ := ParseChannel(data, "example")
		for i, version := range versions {
			canonical, err := Canonical(version)
			if err != nil || canonical != version || (i > 0 && Compare(versions[i-1], version) >= 0) {
				t.Fatalf("%q is not canonical and ascending", versions)
			}
		}
	})
}
