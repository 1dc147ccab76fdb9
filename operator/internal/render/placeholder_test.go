package render

import (
	"strings"
	"testing"
)

func inBrackets(name string) (text, error) { return text{string: "<" + name + ">"}, nil }

func TestExpand(t *testing.T) {
	for written, want := range map[string]string{
		"a${B}c${d_1?}":    "a<B>c<d_1>",
		"$${A} ${A}":       "${A} <A>",
		"$A $$ $(A) {A} $": "$A $$ $(A) {A} $",
		"$${${A}}":         "${<A>}",
		"${":               "",
		"${}":              "",
		"${1}":             "",
		"${A B}":           "",
		"${A??}":           "",
		"${A${B}}":         "",
	} {
		if got, err := expand(written, inBrackets); got.string != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", written, got.string, err, want)
		}
	}
}

func TestTheSameMistakeIsReportedEachTime(t *testing.T) {
	for range 50 {
		_, err := (&scope{}).fill(map[string]any{"c": "${C}", "a": []any{"", "${A}"}, "b": "${B}"})
		wantError(t, err, "a[1]: ${A} has no value")
	}
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"a${B?}c", "$${A}", "$$${", "${${A}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		got, err := expand(strings.ReplaceAll(written, "${", "$${"), inBrackets)
		if err != nil || got.string != written {
			t.Errorf("escaped, %q became %q: %v", written, got.string, err)
		}
		asValue := func(string) (text, error) { return text{string: written}, nil }
		if got, err := expand("${A}{B}", asValue); err == nil && got.string != written+"{B}" {
			t.Errorf("as a value, %q became %q", written, got.string)
		}
		if got, err := expand(written, inBrackets); err == nil && !strings.Contains(written, "$${") &&
			strings.Contains(got.string, "${") {
			t.Errorf("%q kept a placeholder: %q", written, got.string)
		}
	})
}
