package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// benchPackage is a package with three versions: the namespaces start on newer, one is pinned to
// older, and all are rolled out to newest.
type benchPackage struct {
	class, channels      string
	older, newer, newest string
	spec                 v1alpha1.ControllerClassSpec
}

func findPackage() benchPackage {
	real := filepath.Join(testcluster.RepoRoot(), "..", "shared", "real", "config-connector", "channels")
	if _, err := os.Stat(real); err == nil {
		return benchPackage{
			class: "configconnector", channels: real, older: "1.126.0", newer: "1.154.0", newest: "1.155.0",
			spec: v1alpha1.ControllerClassSpec{
				Source: v1alpha1.Source{Files: []string{"namespaced/*.yaml"}}, ControllerNamespace: "cnrm-system",
				Values: map[string]string{"PROJECT_ID": "my-project"},
			},
		}
	}
	return benchPackage{
		class:    "example",
		channels: filepath.Join(testcluster.RepoRoot(), "channels"),
		older:    "1.0.0",
		newer:    "1.1.0",
		newest:   "1.2.0-beta.1",
		// Under another name, the stand-in node plays the pods rather than running thousands of processes.
		spec: v1alpha1.ControllerClassSpec{ControllerNamespace: "stagger-example", Patches: []v1alpha1.Patch{{
			Target: &v1alpha1.Target{Kind: "Deployment"},
			Patch:  `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "played"}]`,
		}}},
	}
}

// spread gives each controller a namespace of its own, in a copy of the channels. The controller
// manager goes through all of a namespace's revisions for each change of one workload.
func (p benchPackage) spread(channels string) (v1alpha1.ControllerClassSpec, error) {
	spec := p.spec
	spec.ControllerNamespace, spec.SharedNamespace = "${NAMESPACE}-system", p.spec.ControllerNamespace
	files, err := filepath.Glob(filepath.Join(channels, "packages", p.class, "*", p.files()))
	for _, file := range files {
		content, readErr := os.ReadFile(file)
		moved := strings.ReplaceAll(string(content), "namespace: "+p.spec.ControllerNamespace+"\n",
			"namespace: ${CONTROLLER_NAMESPACE}\n")
		err = errors.Join(err, readErr, os.WriteFile(file, []byte(moved), 0o644))
	}
	return spec, err
}

func (p benchPackage) files() string {
	if len(p.spec.Source.Files) > 0 {
		return p.spec.Source.Files[0]
	}
	return "*.yaml"
}

// template gives the per-namespace documents of the version that everything starts on, for the
// contenders that have no renderer.
func (p benchPackage) template() ([]string, error) {
	files, err := filepath.Glob(filepath.Join(p.channels, "packages", p.class, p.newer, p.files()))
	if err != nil {
		return nil, err
	}
	var documents []string
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for document := range strings.SplitSeq(string(content), "\n---\n") {
			if !strings.Contains(document, "${NAMESPACE") && !strings.Contains(document, "${INSTANCE") {
				continue
			}
			if !strings.Contains(document, "\n  namespace: ") && !strings.Contains(document, "\nkind: Cluster") {
				document = strings.Replace(document, "\nmetadata:\n",
					"\nmetadata:\n  namespace: ${CONTROLLER_NAMESPACE}\n", 1)
			}
			documents = append(documents, strings.ReplaceAll(document, "example-controller:", "played:"))
		}
	}
	return documents, nil
}

func (p benchPackage) fill(document, namespace string) string {
	values := map[string]string{
		"NAMESPACE":            namespace,
		"INSTANCE":             namespace,
		"CONTROLLER_NAMESPACE": p.spec.ControllerNamespace,
		"VERSION":              p.newer,
		"PROJECT_ID":           "my-project",
		"LOG_LEVEL":            "info",
	}
	return os.Expand(document, func(name string) string {
		if value, known := values[strings.TrimSuffix(name, "?")]; known {
			return value
		}
		return "$" + name
	})
}
