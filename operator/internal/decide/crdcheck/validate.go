package crdcheck

import (
	"context"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// The tests here run the API server's own validators on one value.

// lazily builds a test on first use, since most changes are never tried on an object. A schema that
// cannot be compiled fails every value. Null passes, because nullable is a change of its own.
func lazily(s *schema, build func(*apiextensions.JSONSchemaProps) (func(any) bool, error)) func(any) bool {
	built := sync.OnceValues(func() (func(any) bool, error) {
		var internal apiextensions.JSONSchemaProps
		err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s.DeepCopy(), &internal, nil)
		if err != nil {
			return nil, err
		}
		return build(&internal)
	})
	return func(value any) bool {
		test, err := built()
		return value != nil && (err != nil || test(value))
	}
}

func violates(s schema) func(any) bool {
	return lazily(&s, func(s *apiextensions.JSONSchemaProps) (func(any) bool, error) {
		validator, _, err := validation.NewSchemaValidator(s)
		return func(value any) bool { return !validator.Validate(value).IsValid() }, err
	})
}

// doesNotFit tests a value against all of a schema, which may refuse it or prune from it.
func doesNotFit(s *schema, isRoot bool) func(any) bool {
	invalid := violates(*s)
	failsAnyRule := lazily(s, func(s *apiextensions.JSONSchemaProps) (func(any) bool, error) {
		return ruleTest(s, isRoot)
	})
	pruned := lazily(s, func(s *apiextensions.JSONSchemaProps) (func(any) bool, error) {
		shape, err := structural.NewStructural(s)
		return func(value any) bool {
			track := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
			return len(pruning.PruneWithOptions(runtime.DeepCopyJSONValue(value), shape, isRoot, track)) > 0
		}, err
	})
	return func(value any) bool { return invalid(value) || pruned(value) || failsAnyRule(value) }
}

func hasDuplicates(list *schema) func(any) bool {
	alone := &schema{Type: "array", XListType: list.XListType, XListMapKeys: list.XListMapKeys}
	wrapper := &schema{Type: "object", Properties: map[string]schema{"list": *alone}}
	return lazily(wrapper, func(s *apiextensions.JSONSchemaProps) (func(any) bool, error) {
		shape, err := structural.NewStructural(s)
		return func(value any) bool {
			return len(listtype.ValidateListSetsAndMaps(nil, shape, map[string]any{"list": value})) > 0
		}, err
	})
}

// failsRules tests the given rules only. They still need the node's schema for their types.
func failsRules(node *schema, rules apiextensionsv1.ValidationRules, isRoot bool) func(any) bool {
	alone := node.DeepCopy()
	dropRules(alone)
	alone.XValidations = rules
	return lazily(alone, func(s *apiextensions.JSONSchemaProps) (func(any) bool, error) { return ruleTest(s, isRoot) })
}

func ruleTest(s *apiextensions.JSONSchemaProps, isRoot bool) (func(any) bool, error) {
	shape, err := structural.NewStructural(s)
	if err != nil {
		return nil, err
	}
	validator := cel.NewValidator(shape, isRoot || s.XEmbeddedResource, celconfig.PerCallLimit)
	return func(value any) bool {
		// The value is also its own old form: what matters is that it can be written back unchanged.
		errs, _ := validator.Validate(context.Background(), nil, shape, value, value, celconfig.RuntimeCELCostBudget)
		return len(errs) > 0
	}, nil
}

func dropRules(s *schema) {
	s.XValidations = nil
	for key, field := range s.Properties {
		dropRules(&field)
		s.Properties[key] = field
	}
	if s.Items != nil && s.Items.Schema != nil {
		dropRules(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		dropRules(s.AdditionalProperties.Schema)
	}
}
