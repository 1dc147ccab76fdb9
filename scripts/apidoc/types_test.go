package main

import (
	"os"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func TestATypeSaysWhatTheFieldTakes(t *testing.T) {
	for kind, fields := range map[string]map[string]string{
		"contexts": {
			"status.sleep.freedCPU":    "quantity",
			"status.sleep.freedMemory": "quantity",
			"status.sleep.since":       "time",
			"status.conditions":        "list of condition",
			"spec.deletionPolicy":      "`Drain` or `Abandon`",
			"spec.values":              "map (≤ 64) of string (≤ 4096 characters)",
		},
		"controllerclasses": {
			"spec.rollout.checks.prometheus.queries.min": "integer or string",
			"spec.rollout.checks.prometheus.queries.max": "integer or string",
			"spec.rollout.checks.objects.maxBroken":      "integer or percentage",
			"spec.rollout.maxConcurrent":                 "integer or percentage",
			"spec.rollout.maxFailures":                   "integer (0 to 1000)",
			"spec.rollout.waves.soak":                    "duration",
			"spec.rollout.waves.name":                    "string (≤ 63 characters)",
			"spec.namespaceSelector":                     "label selector",
			"spec.helm.values":                           "free-form object",
			"spec.extraObjects":                          "list (≤ 64) of free-form object",
			"spec.tenantMay":                             "list (≤ 3) of `Pause`, `Pin` or `Schedule`",
		},
	} {
		var crd apiextensionsv1.CustomResourceDefinition
		data, err := os.ReadFile("../../config/crd/stagger.dev_" + kind + ".yaml")
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			t.Fatal(err)
		}
		for path, want := range fields {
			schema := *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
			for name := range strings.SplitSeq(path, ".") {
				if schema.Items != nil {
					schema = *schema.Items.Schema
				}
				schema = schema.Properties[name]
			}
			if got := typeOf(schema); got != want {
				t.Errorf("%s of %s is %q, want %q", path, kind, got, want)
			}
		}
	}
}
