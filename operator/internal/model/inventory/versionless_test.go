package inventory

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestDiffersOnlyInVersion(t *testing.T) {
	describe := func(version, manifest string) Object {
		object := &unstructured.Unstructured{}
		manifest = strings.NewReplacer("OWN", v1alpha1.VersionLabel+": "+version, "VERSION", version).Replace(manifest)
		if err := yaml.Unmarshal([]byte(manifest), &object.Object); err != nil {
			t.Fatal(err)
		}
		before := Hash(object.Object)
		described := Describe([]*unstructured.Unstructured{object})[0]
		if Hash(object.Object) != before {
			t.Errorf("describing %s changed it", manifest)
		}
		return described
	}
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, "
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{before: account + "labels: {OWN}}}", want: true},
		{
			before: account + "labels: {OWN, helm.sh/chart: app-VERSION}, " +
				"annotations: {example.com/release: vVERSION}}}",
			want: true,
		},
		{
			account + "labels: {OWN, example.com/version: v7}}}",
			account + "labels: {OWN, example.com/version: v8}}}",
			true,
		},
		{
			account + "labels: {OWN, example.com/version: v7}}}",
			account + "labels: {OWN, example.com/version: v8+build}}}",
			false,
		},
		{
			account + "labels: {OWN, example.com/version: v7}}}",
			account + "labels: {OWN, example.com/version: 8}}}",
			false,
		},
		{account + "labels: {OWN, tier: a-VERSION}}}", account + "labels: {OWN, tier: b-VERSION}}}", false},
		{account + "labels: {OWN}}}", account + "labels: {OWN, version: v8}}}", false},
		{before: account + "labels: {OWN}}, imagePullSecrets: [{name: pull-VERSION}]}", want: false},
		{before: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, labels: {OWN}}}", want: false},
	} {
		if c.after == "" {
			c.after = c.before
		}
		applied, next := describe("1.0.0", c.before), describe("1.1.0", c.after)
		if next.DiffersOnlyInVersion(applied) {
			t.Errorf("%s counts although it was never applied", c.before)
		}
		applied.Fingerprint = "seen"
		if next.DiffersOnlyInVersion(applied) != c.want {
			t.Errorf("from %s to %s, only the version differs: got %t", c.before, c.after, !c.want)
		}
	}
}
