package preview

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stagger-operator/stagger/internal/yamldoc"
)

// A value in a JSON file, and in what render prints, is read back as it was typed.
func FuzzValuesAsTyped(f *testing.F) {
	for _, value := range []string{
		"it\u0092s", "a\u0085b", "\u2028 \ufeff \U0001f600", "a/b\\/", "1.10", "yes", " two\n lines \n",
	} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) || len(value) > 4096 {
			t.Skip()
		}
		typed := map[string]string{"key": value}
		asJSON, _ := json.Marshal(typed)
		printed, err := toYAML(typed)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range [][]byte{asJSON, printed} {
			text, err := asTyped(file)
			if err != nil {
				t.Fatalf("%q: %v", file, err)
			}
			read, err := yamldoc.Value(string(text), nil)
			if fields, _ := read.(map[string]any); err != nil || fields["key"] != value {
				t.Errorf("%q was read as %q, %v", strings.TrimSpace(string(file)), read, err)
			}
		}
	})
}
