package yamldoc

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

type sample struct {
	Version string            `json:"version"`
	Paused  bool              `json:"paused"`
	Count   int               `json:"count"`
	Labels  map[string]string `json:"labels"`
	Names   []string          `json:"names"`
}

// readAll returns each document as JSON, one to a line.
func readAll(text string, like any) (string, error) {
	var lines []string
	for document, err := range new(Reader).Documents(strings.NewReader(text)) {
		if err != nil {
			return "", err
		}
		fields, err := document.Map(like)
		if err != nil {
			return "", err
		}
		data, err := json.Marshal(fields)
		if err != nil {
			return "", err
		}
		lines = append(lines, string(data))
	}
	return strings.Join(lines, "\n"), nil
}

func TestReadsWhatTheAuthorMeant(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a number where text belongs": {
			"version: 1.10\nnames: [010, 1e3, no]", `{"names":["010","1e3","no"],"version":"1.10"}`,
		},
		"labels": {"labels: {a: true, 1: 2}", `{"labels":{"1":"2","a":"true"}}`},
		"YAML 1.1, as kubectl reads": {
			"paused: yes\nother: [off, 'off', 0644]", `{"other":[false,"off",420],"paused":true}`,
		},
		"a date stays text":            {"other: 2027-01-02", `{"other":"2027-01-02"}`},
		"a large integer keeps digits": {"other: 9007199254740993", `{"other":9007199254740993}`},
		"CRLF in a block":              {"version: |\r\n  a\r\n  b\r\n", `{"version":"a\nb\n"}`},
		"a byte order mark":            {"\ufeffcount: 1", `{"count":1}`},
		"a JSON escape in UTF-16":      {"\xfe\xff\x00{\x00\"\x00\\\x00/\x00\"\x00:\x001\x00}", `{"/":1}`},
		"UTF-16":                       {"\xff\xfea\x00:\x00 \x001\x00", `{"a":1}`},
		"empty documents":              {"---\n# note\n---\na: 1\n---\n~\n---\n", `{"a":1}`},
		"JSON with tabs":               {"{\n\t\"count\": 1\n}", `{"count":1}`},
		"JSON's own escapes":           {`{"a": "\ud83d\uDE00 \/ \\ud83d\\ude00"}`, `{"a":"😀 / \\ud83d\\ude00"}`},
		"the same text outside JSON":   {`{a: '\ud83d\ude00'}`, `{"a":"\\ud83d\\ude00"}`},
		"nested lists": {
			"kind: List\nitems: [{a: 1}, {kind: RoleList, items: [{b: 2}]}]", "{\"a\":1}\n{\"b\":2}",
		},
		"a kind that ends in List": {
			"kind: AllowList\nmetadata: {name: a}\nitems: [1]",
			`{"items":[1],"kind":"AllowList","metadata":{"name":"a"}}`,
		},
		"merge keys": {
			"a: &a {x: 1, z: 1}\nb: {<<: [*a, {x: 3, w: 3}], z: 2}", `{"a":{"x":1,"z":1},"b":{"w":3,"x":1,"z":2}}`,
		},
	} {
		if got, err := readAll(c.text, sample{}); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func aliasBomb(leaf string) string {
	text := "a0: &a0 " + leaf + "\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	return text
}

func TestRefusesByName(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a repeated key":         {"a: 1\na: 2", `line 2: the key "a" appears twice`},
		"another letter case":    {"Version: 1", `write "version", not "Version"`},
		"a list at the top":      {"- a", "document 1: line 1: expected keys and values"},
		"the second document":    {"a: 1\n---\na: [", "document 2: not valid YAML"},
		"tabs":                   {"a:\n\tb: 1", "indent with spaces"},
		"Latin-1":                {"a: caf\xe9s", "save the file as UTF-8"},
		"a template":             {"a: {{ .Values.a }}", "templates such as {{ }}"},
		"infinity":               {"a: .inf", "not finite"},
		"an alias bomb":          {aliasBomb("x"), "aliases expand to more than"},
		"a bomb of long texts":   {aliasBomb(strings.Repeat("x", 1<<16)), "aliases expand to more than"},
		"an alias of itself":     {"a: &a [*a]", "nested more than"},
		"a merge of itself":      {"a: &a {<<: *a}", "nested more than"},
		"deep nesting":           {"a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500), "nested more than"},
		"extremely deep nesting": {"a: " + strings.Repeat("[", 1<<20), "max depth"},
	} {
		if _, err := readAll(c.text, sample{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestErrorsQuoteNothingOfASecret(t *testing.T) {
	for _, body := range []string{
		"stringData: {a: *hunter2}", "stringData:\n  hunter2: a\n  hunter2: b", "stringData: {a: !!int hunter2}",
		"stringData: {a: \"hunter2", "stringData: {a: !!binary hunter2}", "stringData: {a: !hunter2!x y}",
	} {
		if _, err := readAll("kind: Secret\n"+body, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

func TestDecodeIsStrict(t *testing.T) {
	for text, want := range map[string]string{
		"release: 1":   `the key "release" is unknown; known here: count, labels, names, paused, version`,
		"names: a":     "line 1: expected a list",
		"version: [1]": "line 1: expected a single value",
		"count: many":  "count",
	} {
		for document := range new(Reader).Documents(strings.NewReader(text)) {
			if err := document.Decode(&sample{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", text, err, want)
			}
		}
	}
}
