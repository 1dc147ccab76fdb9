// Package install checks that the chart, the kustomize base and the single manifest agree, and
// that Helm keeps what it must. What needs running pods is in tests/e2e.
package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const chart = "config/chart"

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err == nil {
			continue
		}
		if os.Getenv("CI") != "" {
			t.Fatalf("%s is not on PATH", program)
		}
		t.Skipf("%s is not on PATH; scripts/install-tools installs it and prints its folder", program)
	}
}

// try runs a program in the root of the checkout.
func try(t *testing.T, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = testcluster.RepoRoot()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := try(t, program, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// objects are keyed by kind/name.
type objects map[string]*unstructured.Unstructured

func parse(t *testing.T, manifest string) objects {
	t.Helper()
	parsed := objects{}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return parsed
		}
		if err != nil {
			t.Fatal(err)
		}
		if object.Object != nil {
			parsed[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

func typed[T any](t *testing.T, all objects, key string) T {
	t.Helper()
	var result T
	if all[key] == nil {
		t.Fatalf("there is no %s", key)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(all[key].Object, &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func renderChart(t *testing.T, namespace string, args ...string) objects {
	t.Helper()
	return parse(t,
		run(t, "helm", append([]string{"template", "stagger", chart, "--namespace", namespace}, args...)...))
}
