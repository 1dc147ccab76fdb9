package yamldoc

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// The API server reads an apply with this YAML library.
func FuzzEscapeJSON(f *testing.F) {
	var everyOddOne []rune
	for char := range rune(0x100) {
		everyOddOne = append(everyOddOne, char, ' ')
	}
	f.Add(string(everyOddOne))
	f.Add("\\\u0085 \u2028 \u2029 \ufeff \ufffd \ufffe \uffff \U0001f600")
	f.Fuzz(func(t *testing.T, text string) {
		data, err := json.Marshal([]string{text})
		if err != nil || !utf8.ValidString(text) {
			t.Skip()
		}
		var got []string
		if err := yaml.Unmarshal(EscapeJSON(data), &got); err != nil || got[0] != text {
			t.Errorf("%q became %q, %v", text, got, err)
		}
	})
}
