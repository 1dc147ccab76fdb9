package chart

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
)

const (
	schemaFile = "values.schema.json"
	// chartRoot is the address that Helm gives to a chart's folder while it reads the schema.
	chartRoot = "file:///"
)

// schemas checks values in place of Helm, whose own check opens any file and fetches any URL that
// a schema names. It keeps the schemas that it has used, by the full path of their chart.
type schemas map[string]*valuesSchema

// valuesSchema is the schema of one chart, without the parts that lie outside that chart.
type valuesSchema struct {
	compiled *jsonschema.Schema
	// unchecked names those parts.
	unchecked []string
}

// validate checks the values of a chart and of its sub-charts.
func (all schemas) validate(chart *chartv2.Chart, values map[string]any) error {
	if err := all.problems(chart, values); err != nil {
		return fmt.Errorf("values don't meet the specifications of the schema(s) in the following chart(s): %w", err)
	}
	return nil
}

func (all schemas) problems(chart *chartv2.Chart, values map[string]any) (problems error) {
	if err := all.validateOne(chart, values); err != nil {
		problems = fmt.Errorf("%s: %w", chart.Name(), err)
	}
	for _, sub := range chart.Dependencies() {
		switch own := values[sub.Name()].(type) {
		case nil:
		case map[string]any:
			problems = errors.Join(problems, all.problems(sub, own))
		default:
			problems = errors.Join(problems, fmt.Errorf("%s: its values must be a map", sub.Name()))
		}
	}
	return problems
}

func (all schemas) validateOne(chart *chartv2.Chart, values map[string]any) (err error) {
	if chart.Schema == nil {
		return nil
	}
	// The library panics on some malformed schemas, which are the chart's fault.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its %s cannot be used: %v", schemaFile, cause)
		}
	}()
	schema := all[chart.ChartFullPath()]
	if schema == nil {
		schema, err = compileSchema(chart)
		if err != nil {
			return err
		}
		all[chart.ChartFullPath()] = schema
	}
	if err := schema.compiled.Validate(values); err != nil {
		// The first line names only the schema's address.
		_, causes, _ := strings.Cut(err.Error(), "\n")
		return errors.New(causes)
	}
	return nil
}

func compileSchema(chart *chartv2.Chart) (*valuesSchema, error) {
	loader, compiler := newSchemaLoader(chart), jsonschema.NewCompiler()
	compiler.UseLoader(loader)
	compiled, err := compiler.Compile(chartRoot + schemaFile)
	if err != nil {
		return nil, err
	}
	schema := &valuesSchema{compiled: compiled}
	referrers := relaxAround(compiled, loader.outside)
	for _, address := range slices.Sorted(maps.Keys(loader.outside)) {
		// The library loads nothing but the targets of references, and dialects.
		if len(referrers[address]) == 0 {
			referrers[address] = []string{"$schema"}
		}
		for _, location := range referrers[address] {
			location = strings.TrimPrefix(strings.TrimPrefix(location, chartRoot), schemaFile)
			schema.unchecked = append(schema.unchecked, fmt.Sprintf("%.200s (%.200q)", location, address))
		}
	}
	slices.Sort(schema.unchecked)
	schema.unchecked = slices.Compact(schema.unchecked)
	return schema, nil
}

// warnings has one sentence for each schema that was checked only in part.
func (all schemas) warnings() (warnings []string) {
	const maxParts = 3
	for _, chart := range slices.Sorted(maps.Keys(all)) {
		parts := all[chart].unchecked
		if len(parts) == 0 {
			continue
		}
		named := strings.Join(parts[:min(len(parts), maxParts)], ", ")
		if len(parts) > maxParts {
			named += fmt.Sprintf(" and %d more", len(parts)-maxParts)
		}
		warnings = append(warnings, fmt.Sprintf("%s refers to schemas outside its chart, which are not read, "+
			"so these parts of it went unchecked: %s; "+
			"check those values yourself, or ask the chart's makers to bundle the schemas",
			withinChart(path.Join(chart, schemaFile)), named))
	}
	return warnings
}
