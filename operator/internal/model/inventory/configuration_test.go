package inventory

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestAChangeOfWhatAPodReadsRestartsIt(t *testing.T) {
	describe := func(podSpec, kind, content string) []Object {
		var objects []*unstructured.Unstructured
		for _, text := range []string{
			fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: a, name: read}, data: {key: %s}}",
				kind, content),
			"{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: a, name: controller}, " +
				"spec: {template: {spec: {" + podSpec + "}}}}",
		} {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
				t.Fatal(err)
			}
			objects = append(objects, object)
		}
		return Describe(objects)
	}
	for podSpec, read := range map[string]string{
		"containers: [{envFrom: [{configMapRef: {name: read}}]}]":                 "ConfigMap",
		"containers: [{envFrom: [{secretRef: {name: read}}]}]":                    "Secret",
		"initContainers: [{env: [{valueFrom: {configMapKeyRef: {name: read}}}]}]": "ConfigMap",
		"containers: [{env: [{valueFrom: {secretKeyRef: {name: read}}}]}]":        "Secret",
		"volumes: [{configMap: {name: read}}]":                                    "ConfigMap",
		"volumes: [{secret: {secretName: read}}]":                                 "Secret",
		"volumes: [{projected: {sources: [{secret: {name: read}}]}}]":             "Secret",
		"volumes: [{configMap: {name: other}}], imagePullSecrets: [{name: read}]": "",
	} {
		for _, kind := range []string{"ConfigMap", "Secret"} {
			before := describe(podSpec, kind, "old")
			for change, after := range map[string][]Object{
				"changes": describe(podSpec, kind, "new"),
				"goes":    before[1:],
				"stays":   before,
			} {
				merged, _ := Merge(before, after)
				got := merged[Index(merged, before[1].Key())].Workload.Restart
				if got != (kind == read && change != "stays") {
					t.Errorf("with %s, a %s that %s restarts the pod: %t", podSpec, kind, change, got)
				}
			}
		}
	}
}
