package preview

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/internal/textfile"
	"github.com/stagger-operator/stagger/internal/yamldoc"
)

// asTyped gives a file in a form in which YAML changes no character of a value, or says where it would.
func asTyped(data []byte) ([]byte, error) {
	data = textfile.Decode(data)
	if json.Valid(data) {
		return yamldoc.EscapeJSON(data), nil
	}
	i := bytes.IndexFunc(data, yamldoc.CannotHold)
	if i < 0 {
		return data, nil
	}
	char, _ := utf8.DecodeRune(data[i:])
	lineStart := bytes.LastIndexByte(data[:i], '\n') + 1
	return nil, fmt.Errorf(`line %d, column %d: YAML cannot hold the character %U as it is; remove it, `+
		`or write \u%04x between double quotes`,
		bytes.Count(data[:i], []byte("\n"))+1, utf8.RuneCount(data[lineStart:i])+1, char, char)
}

func toYAML(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(yamldoc.EscapeJSON(data))
}
