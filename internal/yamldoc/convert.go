package yamldoc

import (
	"fmt"
	"math"
	"reflect"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth      = 200
	maxAliasBytes = 8 << 20
	// nodeBytes is roughly what a value costs in memory beside its text.
	nodeBytes = 32
)

// converter turns the nodes of one document into JSON values.
type converter struct {
	reader *Reader
	strict bool

	depth    int
	inAlias  int
	inSecret bool
}

func (c *converter) value(node *yaml.Node, want reflect.Type) (any, error) {
	c.depth++
	defer func() { c.depth-- }()
	if c.depth > maxDepth {
		return nil, fmt.Errorf("line %d: nested more than %d levels deep", node.Line, maxDepth)
	}
	if err := c.charge(node); err != nil {
		return nil, err
	}
	if node.Kind == yaml.AliasNode {
		c.inAlias++
		defer func() { c.inAlias-- }()
		return c.value(node.Alias, want)
	}
	if isNull(node) {
		return nil, nil
	}
	want = shapeOf(want)
	if c.strict && want != nil {
		if kind, name := nodeKindFor(want); kind != node.Kind {
			return nil, fmt.Errorf("line %d: expected %s", node.Line, name)
		}
	}
	switch node.Kind {
	case yaml.MappingNode:
		return c.mapping(node, want)
	case yaml.SequenceNode:
		return c.sequence(node, want)
	default:
		return scalar(node, want)
	}
}

func (c *converter) charge(node *yaml.Node) error {
	if c.inAlias == 0 {
		return nil
	}
	c.reader.aliasBytes += nodeBytes + len(node.Value)
	if c.reader.aliasBytes > maxAliasBytes {
		return fmt.Errorf("line %d: aliases expand to more than %d MiB; use fewer of them",
			node.Line, maxAliasBytes>>20)
	}
	return nil
}

func (c *converter) sequence(node *yaml.Node, want reflect.Type) ([]any, error) {
	var element reflect.Type
	if want != nil && want.Kind() == reflect.Slice {
		element = want.Elem()
	}
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		var err error
		items[i], err = c.value(item, element)
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (c *converter) mapping(node *yaml.Node, want reflect.Type) (map[string]any, error) {
	if kind := child(node, "kind"); kind != nil && kind.Value == "Secret" {
		c.inSecret = true
	}
	fields := make(map[string]any, len(node.Content)/2)
	var merges []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, item := node.Content[i], node.Content[i+1]
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be plain text; templates such as {{ }} are not expanded",
				key.Line)
		}
		if err := c.charge(key); err != nil {
			return nil, err
		}
		if key.ShortTag() == "!!merge" {
			merges = append(merges, item)
			continue
		}
		if _, repeated := fields[key.Value]; repeated {
			return nil, fmt.Errorf("line %d: %s appears twice; remove one, or put --- between two documents",
				key.Line, c.describe(key))
		}
		wantItem, err := c.fieldType(want, key)
		if err != nil {
			return nil, err
		}
		fields[key.Value], err = c.value(item, wantItem)
		if err != nil {
			return nil, err
		}
	}
	return fields, c.merge(fields, merges, want)
}

// merge implements "<<": a mapping's own keys win, then those of earlier sources.
func (c *converter) merge(fields map[string]any, merges []*yaml.Node, want reflect.Type) error {
	for _, node := range merges {
		sources := []*yaml.Node{node}
		if node.Kind == yaml.SequenceNode {
			sources = node.Content
		}
		for _, source := range sources {
			value, err := c.value(source, want)
			if err != nil {
				return err
			}
			merged, ok := value.(map[string]any)
			if !ok {
				return fmt.Errorf("line %d: << must refer to keys and values", source.Line)
			}
			for key, item := range merged {
				if _, present := fields[key]; !present {
					fields[key] = item
				}
			}
		}
	}
	return nil
}

func (c *converter) fieldType(want reflect.Type, key *yaml.Node) (reflect.Type, error) {
	switch {
	case want == nil:
		return nil, nil
	case want.Kind() == reflect.Map:
		return want.Elem(), nil
	case want.Kind() != reflect.Struct:
		return nil, nil
	}
	fields := fieldsOf(want)
	if field, known := fields[key.Value]; known {
		return field, nil
	}
	if meant := fields.inOtherCase(key.Value); meant != "" {
		return nil, fmt.Errorf("line %d: write %q, not %q", key.Line, meant, key.Value)
	}
	if c.strict {
		return nil, fmt.Errorf("line %d: %s is unknown; known here: %s", key.Line, c.describe(key), fields)
	}
	return nil, nil
}

// describe withholds a Secret's keys, since a badly indented value turns into one.
func (c *converter) describe(key *yaml.Node) string {
	if c.inSecret {
		return "a key"
	}
	return fmt.Sprintf("the key %.64q", key.Value)
}

func scalar(node *yaml.Node, want reflect.Type) (any, error) {
	if want != nil && isText(want) && node.ShortTag() != "!!binary" {
		return node.Value, nil
	}
	tag := node.ShortTag()
	var value any = node.Value
	switch {
	case tag == "!!str" && node.Style == 0:
		// kubectl reads YAML 1.1, and manifests are written for it.
		switch node.Value {
		case "yes", "Yes", "YES", "on", "On", "ON":
			value = true
		case "no", "No", "NO", "off", "Off", "OFF":
			value = false
		}
	case tag == "!!bool" || tag == "!!int" || tag == "!!float" || tag == "!!binary":
		if node.Decode(&value) != nil {
			return nil, fmt.Errorf("line %d: the value is not a valid %s", node.Line, tag)
		}
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, fmt.Errorf("line %d: the number is not finite; put it in quotes", node.Line)
		}
	}
	return value, nil
}
