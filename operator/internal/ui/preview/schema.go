package preview

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/config"
	"github.com/stagger-operator/stagger/internal/yamldoc"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// validateSchema refuses what the API server would refuse to create, with its code and Stagger's CRD.
func validateSchema(ctx context.Context, document yamldoc.Document, resource string) error {
	// This reads as kubectl does, to which an unquoted 1.10 is a number whatever the field.
	object, err := document.Map(nil)
	if err != nil {
		return err
	}
	delete(object, "status")
	schema, err := schemaOf(resource)
	if err != nil {
		return err
	}
	shape, err := structural.NewStructural(schema)
	if err != nil {
		return err
	}
	validator, _, err := validation.NewSchemaValidator(schema)
	if err != nil {
		return err
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, shape)
	defaulting.Default(object, shape)
	problems := append(validation.ValidateCustomResource(nil, object, validator),
		listtype.ValidateListSetsAndMaps(nil, shape, object)...)
	if len(problems) == 0 {
		problems, _ = cel.NewValidator(shape, true, celconfig.PerCallLimit).
			Validate(ctx, nil, shape, object, nil, celconfig.RuntimeCELCostBudget)
	}
	if len(problems) == 0 {
		return nil
	}
	messages := make([]string, len(problems))
	for i, problem := range problems {
		// The value is left out, since it may be a URL with a password.
		detail := strings.TrimPrefix(problem.Detail, problem.Field+" in body ")
		switch {
		case strings.HasPrefix(detail, "must be of type string"):
			detail += "; put it in quotes"
		case detail == "":
			detail = problem.Type.String()
		}
		messages[i] = strings.TrimPrefix(problem.Field+": ", "<nil>: ") + detail
	}
	slices.Sort(messages)
	return errors.New("the API server would refuse it: " + policy.Some(messages))
}

func schemaOf(resource string) (*apiextensions.JSONSchemaProps, error) {
	data, err := config.CRDs.ReadFile("crd/stagger.dev_" + resource + ".yaml")
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	var schema apiextensions.JSONSchemaProps
	return &schema, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &schema, nil)
}
