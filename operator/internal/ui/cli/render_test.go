package cli

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"
)

const renderTestManifest = `
apiVersion: stagger.dev/v1alpha1
kind: Package
spec: {upgradeFrom: ">=1.1.0", values: [{name: LEVEL, default: info}, {name: OTHER, default: plain}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: "c-${NAMESPACE}"}
spec:
  selector: {matchLabels: {tenant: "${NAMESPACE}"}}
  template:
    metadata: {labels: {tenant: "${NAMESPACE}"}}
    spec: {containers: [{name: c, image: "c:${VERSION}", args: ["level=${LEVEL}", "other=${OTHER}"]}]}
---
apiVersion: v1
kind: Secret
metadata: {name: "c-${NAMESPACE}"}
stringData: {same: hunter2, moving: "hunter2-${VERSION}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: common, namespace: common}
`

func renderTestChannels(t *testing.T) string {
	t.Helper()
	files := map[string]string{
		"stable":                            "manifests: [{version: 1.0.0}, {version: 1.1.0}, {version: 1.10.0}]",
		"beta":                              "manifests: [{version: 2.0.0-rc.1}]",
		"packages/example/1.0.0/extra.yaml": `{apiVersion: v1, kind: Service, metadata: {name: "old-${NAMESPACE}"}}`,
	}
	for _, version := range []string{"1.0.0", "1.1.0", "1.10.0", "2.0.0-rc.1", "3.0.0"} {
		files["packages/example/"+version+"/manifest.yaml"] = renderTestManifest
	}
	dir := t.TempDir()
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func renderTestDocument(kind, rest string) string {
	return "---\napiVersion: stagger.dev/v1alpha1\nkind: " + kind + "\nmetadata: {name: example}\n" + rest + "\n"
}

func runRenderCommand(t *testing.T, stdin string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	cmd := newRenderCommand(streams)
	cmd.SilenceErrors = true
	cmd.SetArgs(args)
	err = cmd.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

func TestRenderFromFiles(t *testing.T) {
	channels := renderTestChannels(t)
	const prod = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: 123, labels: {env: prod}}}\n"
	const onlyProd = "spec: {namespaceSelector: {matchLabels: {env: %s}}, " +
		"overrides: [{namespaceSelector: {matchLabels: {env: prod}}, version: 1.1.0}]}"
	for name, c := range map[string]struct{ class, context, more, flags, prints, notes, fails string }{
		"the newest":            {prints: "image: c:1.10.0"},
		"shared objects":        {prints: "name: common"},
		"a namespace of digits": {prints: `tenant: "123"`},
		"a version of 1.10":     {context: `spec: {version: "1.10"}`, prints: "image: c:1.10.0"},
		"a pin": {
			context: "spec: {version: v1.0.0}",
			prints:  "name: old-123",
			notes:   "newest released version, now 1.10.0",
		},
		"a channel": {
			class:   "spec: {channels: [stable, beta]}",
			context: "spec: {channel: beta}",
			prints:  "c:2.0.0-rc.1",
		},
		"never down":      {context: "status: {currentVersion: 3.0.0}", prints: "c:3.0.0"},
		"allowedVersions": {class: `spec: {allowedVersions: "!=1.10.0"}`, prints: "c:1.1.0"},
		"tenantMay": {
			class:   "spec: {tenantMay: []}",
			context: "spec: {version: 1.0.0}",
			prints:  "c:1.10.0",
			notes:   "tenantMay",
		},
		"tenantValues": {class: "spec: {tenantValues: [LEVEL]}", context: `spec: {values: {LEVEL: "1.10", OTHER: x}}`,
			prints: "level=1.10\n        - other=plain", notes: "OTHER"},
		"namespace labels": {class: fmt.Sprintf(onlyProd, "prod"), more: prod, prints: "c:1.1.0"},
		"unknown labels":   {class: fmt.Sprintf(onlyProd, "prod"), prints: "c:1.10.0", notes: "add its Namespace"},
		"a preview":        {flags: "--version 3.0.0", prints: "c:3.0.0", notes: "no Context can pin it yet"},
		"a patch for another version": {
			class:  `spec: {patches: [{target: {name: old-team-a}, patch: "{}"}]}`,
			prints: "c:1.10.0",
		},

		"not selected": {class: fmt.Sprintf(onlyProd, "dev"), more: prod, fails: "does not select 123"},
		"an unmatched patch": {
			class: `spec: {patches: [{target: {kind: Job}, patch: "{}"}]}`,
			fails: "nothing in any version matches patches[0] (kind Job)",
		},
		"an unknown version": {
			context: "spec: {version: 1.2.3}",
			fails:   "version 1.2.3 not found; available: 1.0.0, 1.1.0, 1.10.0",
		},
		"an unreleased version": {context: "spec: {version: 3.0.0}", fails: "newer than any"},
		"an excluded version": {
			class: `spec: {allowedVersions: ">1.0.0"}`,
			flags: "--version 1.0.0",
			fails: "outside the class's allowedVersions",
		},
		"an empty range":     {context: "spec: {version: ~1.5}", fails: `no version in channel stable matches "~1.5"`},
		"an unknown channel": {context: "spec: {channel: beta}", fails: `no channel "beta"; available: stable`},
		"a misspelled field": {
			context: "spec: {release: 1}",
			fails:   `standard input, document 2: line 10: the key "release" is unknown`,
		},
		"another letter case": {
			class: "spec: {tenantMay: [pin]}",
			fails: `spec.tenantMay[0]: supported values: "Pause", "Pin", "Schedule"`,
		},
		"an unquoted 1.10": {
			context: "spec: {version: 1.10}",
			fails:   `spec.version: must be of type string: "number"; put it in quotes`,
		},
		"two classes":       {more: renderTestDocument("ControllerClass", ""), fails: "more than one ControllerClass"},
		"a diff of nothing": {flags: "--diff", fails: "add --version"},
	} {
		t.Run(name, func(t *testing.T) {
			stdin := renderTestDocument("ControllerClass", c.class) + renderTestDocument("Context", c.context) + c.more
			stdout, stderr, err := runRenderCommand(t, stdin,
				append(strings.Fields("-f - -n 123 "+c.flags), "--channels", channels)...)
			if (err != nil) != (c.fails != "") ||
				(err != nil && (stdout != "" || !strings.Contains(err.Error(), c.fails))) {
				t.Fatalf("got %v, want %q", err, c.fails)
			}
			if !strings.Contains(stdout, c.prints) || !strings.Contains(stderr, c.notes) {
				t.Errorf("want %q and %q in\n%s\n%s", c.prints, c.notes, stdout, stderr)
			}
		})
	}
}

func TestRenderRefusesAnEmptyFile(t *testing.T) {
	class := filepath.Join(t.TempDir(), "class.yaml")
	if err := os.WriteFile(class, []byte(renderTestDocument("ControllerClass", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, empty := range []string{"", "---\n# nothing\n"} {
		_, _, err := runRenderCommand(t, empty, "-f", class, "-f", "-", "-n", "a", "--channels", renderTestChannels(t))
		if err == nil || !strings.Contains(err.Error(), "standard input is empty") {
			t.Errorf("%q: got %v", empty, err)
		}
	}
}

func checkRenderDiff(t *testing.T, stdout, stderr string, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"--- 1.0.0/Deployment.apps/stagger-a-llhk3nntqr/c-a\n+++ 1.10.0/Deployment.apps/stagger-a-llhk3nntqr/c-a\n",
		"-        image: c:1.0.0\n+        image: c:1.10.0\n",
		"-  moving: '*** (before)'\n+  moving: '*** (after)'\n   same: '***'\n",
		"--- 1.0.0/Service/stagger-a-llhk3nntqr/old-a\n+++ /dev/null\n",
	} {
		if !strings.Contains(stdout, want) {
			t.Errorf("no %q in\n%s", want, stdout)
		}
	}
	const secretInBase64 = "aHVudGVy"
	if strings.Contains(stdout, "hunter2") || strings.Contains(stdout, secretInBase64) ||
		!strings.Contains(stderr, "can be reached only from >=1.1.0") {
		t.Errorf("got\n%s\n%s", stdout, stderr)
	}
}

func TestRenderDiffFromFiles(t *testing.T) {
	args := []string{"-f", "-", "-n", "a", "--channels", renderTestChannels(t), "--diff", "--version", "1.10.0"}
	class := renderTestDocument("ControllerClass", "")
	for _, context := range []string{"spec: {version: ~1.0}", "status: {currentVersion: 1.0.0}"} {
		stdout, stderr, err := runRenderCommand(t, class+renderTestDocument("Context", context), args...)
		checkRenderDiff(t, stdout, stderr, err)
	}
	stdout, stderr, err := runRenderCommand(t, class, append(args, "--from", "1.0.0")...)
	checkRenderDiff(t, stdout, stderr, err)
	if stdout, stderr, err := runRenderCommand(t, class, args...); err != nil || stdout != "" ||
		!strings.Contains(stderr, "nothing changes") {
		t.Errorf("got %q, %q, %v", stdout, stderr, err)
	}
}

func TestRenderDiffFromAClusterAndItsSource(t *testing.T) {
	files := http.FileServer(http.Dir(renderTestChannels(t)))
	remote := httptest.NewTLSServer(files)
	defer remote.Close()
	secret, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "data": map[string][]byte{
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: remote.Certificate().Raw}),
	}})
	if err != nil {
		t.Fatal(err)
	}
	objects := map[string]string{
		"/apis/stagger.dev/v1alpha1/controllerclasses/example": renderTestDocument("ControllerClass",
			fmt.Sprintf("spec: {source: {url: %q, secretRef: {name: login}}}", remote.URL)),
		"/apis/stagger.dev/v1alpha1/namespaces/a/contexts/example": renderTestDocument("Context",
			"status: {currentVersion: 1.0.0}"),
		"/api/v1/namespaces/a":                            "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
		"/api/v1/namespaces/stagger-system/secrets/login": string(secret),
	}
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := yaml.YAMLToJSON([]byte(objects[r.URL.Path]))
		if err != nil || objects[r.URL.Path] == "" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data)
	}))
	defer cluster.Close()
	kubeconfig := filepath.Join(t.TempDir(), "config")
	config := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c, namespace: a}}], clusters: [{name: c, cluster: {server: %q}}]}`,
		cluster.URL)
	if err := os.WriteFile(kubeconfig, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--kubeconfig", kubeconfig, "--diff", "--version", "1.10.0"}

	stdout, stderr, err := runRenderCommand(t, "", append(flags, "example", "--channels", renderTestChannels(t))...)
	checkRenderDiff(t, stdout, stderr, err)
	if stdout, _, err := runRenderCommand(t, "", append(flags, "example")...); err != nil ||
		!strings.Contains(stdout, "+        image: c:1.10.0") {
		t.Errorf("from the class's source: %v\n%s", err, stdout)
	}
	if _, _, err := runRenderCommand(t, "", append(flags, "absent")...); err == nil ||
		!strings.Contains(err.Error(), "cannot read the class absent") {
		t.Errorf("got %v", err)
	}
}
