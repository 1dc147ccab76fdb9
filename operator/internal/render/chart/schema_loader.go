package chart

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/stagger-operator/stagger/internal/textfile"
)

// schemaLoader is the only way in which the schema library gets a document, but for the drafts of
// JSON Schema that it has built in. It knows the files of one chart, and no disk or network.
type schemaLoader struct {
	files map[string][]byte
	// outside has the addresses that were asked for and are not in the chart.
	outside map[string]bool
}

func newSchemaLoader(chart *chartv2.Chart) *schemaLoader {
	l := &schemaLoader{files: map[string][]byte{chartRoot + schemaFile: chart.Schema}, outside: map[string]bool{}}
	for _, file := range chart.Files {
		l.files[chartRoot+(&url.URL{Path: file.Name}).EscapedPath()] = file.Data
	}
	return l
}

// Load gives the schema that allows everything for an address outside the chart.
func (l *schemaLoader) Load(address string) (any, error) {
	data, inChart := l.files[address]
	if !inChart {
		l.outside[address] = true
		return true, nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(textfile.Decode(data)))
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	l.dropOutsideFragments(document, base)
	return document, nil
}

// dropOutsideFragments makes each reference into an outside document point at the whole of it,
// because the schema that stands in for that document has no parts.
func (l *schemaLoader) dropOutsideFragments(document any, address *url.URL) {
	bundled := map[string]bool{}
	eachSubschema(document, address, func(_ map[string]any, base *url.URL) { bundled[base.String()] = true })
	eachSubschema(document, address, func(schema map[string]any, base *url.URL) {
		for _, keyword := range []string{"$ref", "$dynamicRef", "$recursiveRef"} {
			reference, _ := schema[keyword].(string)
			whole, _, _ := strings.Cut(reference, "#")
			target, err := base.Parse(whole)
			if whole != "" && err == nil && !bundled[target.String()] &&
				l.files[target.String()] == nil && !isBuiltIn(target) {
				schema[keyword] = whole
			}
		}
	})
}

// isBuiltIn reports whether the library has a document without loading it.
func isBuiltIn(address *url.URL) bool {
	if address.Host != "json-schema.org" {
		return false
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	_, err := compiler.Compile(address.String())
	return err == nil
}

// eachSubschema visits every schema in a document, with the address that its references start from.
func eachSubschema(value any, base *url.URL, visit func(schema map[string]any, base *url.URL)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachSubschema(item, base, visit)
		}
	case map[string]any:
		// Draft 4 writes id without the dollar.
		for _, keyword := range []string{"$id", "id"} {
			id, _ := value[keyword].(string)
			id, _, _ = strings.Cut(id, "#")
			if own, err := base.Parse(id); id != "" && err == nil {
				base = own
				break
			}
		}
		visit(value, base)
		for keyword, content := range value {
			switch keyword {
			case "const", "enum", "default", "examples":
				// These hold values, in which a key such as $ref means nothing.
			case "properties", "patternProperties", "dependencies", "dependentSchemas", "definitions", "$defs":
				named, _ := content.(map[string]any)
				for _, schema := range named {
					eachSubschema(schema, base, visit)
				}
			default:
				eachSubschema(content, base, visit)
			}
		}
	}
}
