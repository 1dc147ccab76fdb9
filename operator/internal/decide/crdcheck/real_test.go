package crdcheck_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
)

type schema = apiextensionsv1.JSONSchemaProps

// realCRDs reads Config Connector's CRDs, which are third-party and so lie beside the checkout.
func realCRDs(t *testing.T, glob string) []*apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	files, _ := filepath.Glob("../../../../../shared/real/config-connector/crds/" + glob)
	if len(files) == 0 {
		t.Skip("Config Connector's CRDs are not in ../shared/real beside the checkout")
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		crds = append(crds, decode[*apiextensionsv1.CustomResourceDefinition](t, string(data)))
	}
	return crds
}

func editAt(s *schema, path []string, edit func(*schema)) {
	if len(path) == 0 {
		edit(s)
		return
	}
	child := s.Properties[path[0]]
	editAt(&child, path[1:], edit)
	s.Properties[path[0]] = child
}

func eachNode(s *schema, visit func(*schema)) {
	for key := range s.Properties {
		editAt(s, []string{key}, func(child *schema) { eachNode(child, visit) })
	}
	if s.Items != nil {
		eachNode(s.Items.Schema, visit)
	}
	visit(s)
}

func TestRealCRDsWithHarmlessEdits(t *testing.T) {
	for _, live := range realCRDs(t, "*.yaml") {
		next := live.DeepCopy()
		if got := ids(crdcheck.Compare(live, next)); got != nil {
			t.Errorf("%s unchanged: got %v", live.Name, got)
		}
		for _, v := range next.Spec.Versions {
			eachNode(v.Schema.OpenAPIV3Schema, func(s *schema) {
				s.Description, s.Required, s.OneOf = "reworded", nil, nil
				if s.Properties != nil {
					s.Properties["added"] = schema{Type: "string", MaxLength: new(int64(3))}
				}
			})
		}
		if got := ids(crdcheck.Compare(live, next)); got != nil {
			t.Errorf("%s widened: got %v", live.Name, got)
		}
		if len(crdcheck.Compare(next, live)) == 0 {
			t.Errorf("%s: going back should be harmful", live.Name)
		}
	}
}

func TestRealCRDWithHarmfulEdits(t *testing.T) {
	live := realCRDs(t, "pubsubtopics.*")[0]
	next := live.DeepCopy()
	root := next.Spec.Versions[0].Schema.OpenAPIV3Schema
	editAt(root, []string{"spec"}, func(s *schema) {
		delete(s.Properties, "kmsKeyRef")
		s.Required = []string{"resourceID"}
	})
	editAt(root, []string{"spec", "messageRetentionDuration"}, func(s *schema) { s.Type = "integer" })
	editAt(root, []string{"spec", "messageStoragePolicy", "allowedPersistenceRegions"}, func(s *schema) {
		s.Items.Schema.Pattern = "^europe-"
	})
	root.XValidations = apiextensionsv1.ValidationRules{{Rule: "self.metadata.name.size() < 5"}}

	const head = "apiVersion: pubsub.cnrm.cloud.google.com/v1beta1\nkind: PubSubTopic\n"
	broken := decode[map[string]any](t, head+`metadata: {name: orders}
spec: {kmsKeyRef: {name: key}, messageRetentionDuration: 600s,
  messageStoragePolicy: {allowedPersistenceRegions: [europe-west1, us-east1]}}`)
	safe := decode[map[string]any](t, head+`metadata: {name: ok}
spec: {resourceID: ok, messageStoragePolicy: {allowedPersistenceRegions: [europe-west1]}}`)

	changes := crdcheck.Compare(live, next)
	want := []string{
		"/v1beta1/.:narrowed-rules",
		"/v1beta1/spec.kmsKeyRef:removed",
		"/v1beta1/spec.messageRetentionDuration:retyped",
		"/v1beta1/spec.messageStoragePolicy.allowedPersistenceRegions[*]:narrowed-pattern",
		"/v1beta1/spec.resourceID:required",
	}
	if got := ids(changes); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for _, c := range changes {
		if !c.Breaks(broken) || c.Breaks(safe) {
			t.Errorf("%s: breaks the broken object: %v; the safe one: %v", c.ID, c.Breaks(broken), c.Breaks(safe))
		}
	}
}
