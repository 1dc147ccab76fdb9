package render

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

var patchable = []string{
	object("apps/v1", "Deployment", "name: d, finalizers: [a.test/one]", `spec:
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
  template:
    spec:
      nodeSelector: {a: b, c: d}
      tolerations: [{key: a}]
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
      - {name: a, image: i, args: [one, two], env: [{name: A, value: a}, {name: B, value: b}],
          ports: [{containerPort: 53, protocol: TCP, name: tcp}]}
      - {name: b, image: j, securityContext: {privileged: true}}`),
	object("v1", "Service", "name: s",
		"spec: {ports: [{port: 53, protocol: TCP, name: tcp}, {port: 80, protocol: TCP, name: web}]}"),
	object("example.test/v1", "Widget", "name: w", "spec: {size: {a: 1, b: 2}, parts: [{name: a}, {name: b}]}"),
}

// ofKind writes a list as JSON, since kustomize takes no YAML that starts with a bracket.
func ofKind(kind, text string) v1alpha1.Patch {
	if data, err := yaml.YAMLToJSON([]byte(text)); err == nil && text[0] == '[' {
		text = string(data)
	}
	return v1alpha1.Patch{Target: &v1alpha1.Target{Kind: kind}, Patch: text}
}

func ofPod(fields string) v1alpha1.Patch {
	return v1alpha1.Patch{Patch: object("apps/v1", "Deployment", "name: d", "spec: {template: {spec: {"+fields+"}}}")}
}

func ofService(spec string) v1alpha1.Patch {
	return v1alpha1.Patch{Patch: object("v1", "Service", "name: s", "spec: "+spec)}
}

func ofWidget(spec string) v1alpha1.Patch {
	return v1alpha1.Patch{Patch: object("example.test/v1", "Widget", "name: w", "spec: "+spec)}
}

func byStagger(t testing.TB, patches ...v1alpha1.Patch) (objects []any, _ error) {
	t.Helper()
	settings := Settings{Class: "example", Patches: patches}
	parsed, err := parsePatches(settings)
	if err != nil {
		return nil, err
	}
	patcher, err := newPatcher(parsed, settings.sharedScope(nil, "1.0.0"), nil)
	if err != nil {
		return nil, err
	}
	for _, text := range patchable {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), obj); err != nil {
			t.Fatal(err)
		}
		if kept, err := patcher.apply(obj); err != nil {
			return nil, err
		} else if kept {
			objects = append(objects, obj.Object)
		}
	}
	return objects, nil
}

func byKustomize(t *testing.T, patches ...v1alpha1.Patch) (objects []any) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v: %v", patches, err)
		}
	}
	files := filesys.MakeFsInMemory()
	kustomization, err := yaml.Marshal(map[string]any{"resources": []string{"all.yaml"}, "patches": patches})
	check(err)
	check(files.WriteFile("kustomization.yaml", kustomization))
	check(files.WriteFile("all.yaml", []byte(strings.Join(patchable, "\n---\n"))))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	check(err)
	for _, resource := range built.Resources() {
		data, err := resource.MarshalJSON()
		check(err)
		var obj map[string]any
		check(kjson.Unmarshal(data, &obj))
		objects = append(objects, obj)
	}
	return objects
}

// sortMergedLists takes out the one difference that is meant, which TestMergedListsKeepTheirOrder is about.
func sortMergedLists(value any, key string) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			sortMergedLists(item, key)
		}
	case []any:
		for _, item := range value {
			sortMergedLists(item, "")
		}
		if slices.Contains([]string{"containers", "env", "ports", "volumes", "finalizers"}, key) {
			slices.SortFunc(value, func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	}
}

func compareWithKustomize(t *testing.T, patches ...v1alpha1.Patch) {
	t.Helper()
	want := byKustomize(t, patches...)
	got, err := byStagger(t, patches...)
	sortMergedLists(want, "")
	sortMergedLists(got, "")
	if diff := gocmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v gives %v (-kustomize +stagger):\n%s", patches, err, diff)
	}
}

var kustomizePatches = map[string]v1alpha1.Patch{
	"replace an absent map": ofPod("securityContext: {$patch: replace, runAsNonRoot: true}"),
	"replace within an item": ofPod("containers: [{name: a, securityContext: {$patch: replace, runAsUser: 1}}, " +
		"{name: b, securityContext: {$patch: replace, runAsUser: 1}}]"),
	"replace a map":        ofPod("nodeSelector: {$patch: replace, e: f}"),
	"delete a map":         ofPod("nodeSelector: {$patch: delete}"),
	"delete an absent map": ofPod("affinity: {$patch: delete}"),
	"delete keys":          ofPod("nodeSelector: {a: null, absent: null}"),
	"a null in a new map":  ofPod("securityContext: {runAsUser: 1, runAsGroup: null}"),
	"merge items": ofPod(
		"containers: [{name: c, image: k}, {name: a, args: [three], env: [{name: B, value: c}, {name: C, value: d}]}]"),
	"delete an item":         ofPod("containers: [{name: b, $patch: delete}]"),
	"delete an absent item":  ofPod("containers: [{name: z, $patch: delete}]"),
	"replace a list":         ofPod("containers: [{$patch: replace}, {name: c, image: k}]"),
	"a list without a key":   ofPod("tolerations: [{key: b}]"),
	"another kind of volume": ofPod("volumes: [{name: tmp, emptyDir: null, configMap: {name: c}}]"),
	"a container's UDP port": ofPod("containers: [{name: a, ports: [{containerPort: 53, protocol: UDP, name: udp}]}]"),
	"a Service's UDP port":   ofService("{ports: [{port: 53, protocol: UDP, name: udp}]}"),
	"a Service's TCP port":   ofService("{ports: [{port: 53, protocol: TCP, name: dns}]}"),
	"delete an absent port":  ofService("{ports: [{port: 53, protocol: UDP, $patch: delete}]}"),
	"delete a port":          ofService("{ports: [{port: 53, protocol: TCP, $patch: delete}]}"),
	"a set":                  {Patch: object("apps/v1", "Deployment", "name: d, finalizers: [a.test/two]", "")},
	"a custom resource":      ofWidget("{size: {a: null, c: 3}, parts: [{name: c}]}"),
	"directives in a custom": ofWidget("{size: {$patch: replace, c: 3}, colour: {$patch: replace, red: 1}}"),
	"delete an object":       {Patch: object("v1", "Service", "name: s", "$patch: delete")},
	"several documents": {
		Patch: "---\n" + ofService("{type: NodePort}").Patch + "\n---\n" + ofWidget("{a: b}").Patch + "\n---\n",
	},
	"replace an absent key": ofKind("Deployment", "[{op: replace, path: /spec/replicas, value: 2}]"),
	"replace an index": ofKind("Deployment",
		"[{op: replace, path: /spec/template/spec/containers/0/args/0, value: new}]"),
	"replace a numbered key": ofKind("Widget", "[{op: replace, path: /spec/size/9000, value: 2}]"),
	"the other operations": ofKind("Widget", "[{op: test, path: /spec/size/a, value: 1}, "+
		"{op: copy, from: /spec/size, path: /spec/old}, {op: move, from: /spec/size/a, path: /spec/a}, "+
		"{op: remove, path: /spec/parts/0}, {op: add, path: /spec/parts/-, value: {name: c}}]"),
}

func TestPatchesApplyAsInKustomize(t *testing.T) {
	for name, written := range kustomizePatches {
		t.Run(name, func(t *testing.T) { compareWithKustomize(t, written) })
	}
}

func TestRandomPatchesApplyAsInKustomize(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	// some picks at most one of the alternatives of each part.
	some := func(parts ...string) string {
		var picked []string
		for _, part := range parts {
			if alternatives := strings.Split(part, "|"); random.IntN(3) > 0 {
				picked = append(picked, alternatives[random.IntN(len(alternatives))])
			}
		}
		return strings.Join(picked, ", ")
	}
	container := func(name string) string {
		return "{" + strings.TrimSuffix("name: "+name+", "+some("image: new", "args: [x]|args: null",
			"securityContext: {$patch: replace, runAsUser: 1}|securityContext: {runAsGroup: 2}|securityContext: null",
			"env: [{name: A, value: x}]|env: [{name: C, value: z}, {name: B, value: x}]|env: "+
				"[{$patch: replace}, {name: D}]",
			"ports: [{containerPort: 53, protocol: UDP}]|ports: [{containerPort: 53, protocol: TCP, hostPort: 1}]"),
			", ") + "}"
	}
	for range 60 {
		var patches []v1alpha1.Patch
		for range 1 + random.IntN(3) {
			patches = append(patches,
				ofPod(some("containers: ["+container("a")+", "+container("c")+"]|containers: ["+container("b")+"]",
					"nodeSelector: {a: x}|nodeSelector: {$patch: replace, e: f}|nodeSelector: null",
					"volumes: [{name: other, emptyDir: {}}]")))
		}
		compareWithKustomize(t, patches...)
	}
}

func TestMergedListsKeepTheirOrder(t *testing.T) {
	written := ofPod("containers: [{name: b, image: k}, {name: a, env: [{name: C, value: c}, {name: B, value: $(A)}]}]")
	got, err := byStagger(t, written)
	// kubectl keeps the order, so it is the reference here. One of its own directives chooses its rules.
	want, _ := byStagger(t, v1alpha1.Patch{Target: written.Target, Patch: strings.Replace(written.Patch,
		"containers:", "$deleteFromPrimitiveList/none: [], containers:", 1)})
	if diff := gocmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-kubectl +got):\n%s", err, diff)
	}
}

// kustomize puts the directive itself into the object here.
func TestAnAbsentListIsReplaced(t *testing.T) {
	got, err := byStagger(t, ofPod("initContainers: [{$patch: replace}, {name: c, image: k}]"))
	if want := byKustomize(t, ofPod("initContainers: [{name: c, image: k}]")); err != nil || !gocmp.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPatchesThatAreRefused(t *testing.T) {
	for want, written := range map[string]v1alpha1.Patch{
		"several documents cannot have a target": ofKind("Service", "a: b\n---\nc: d"),
		"document 2: give it a target":           {Patch: ofService("{}").Patch + "\n---\nspec: {}"},
		"$patch must be replace":                 ofPod("nodeSelector: {$patch: Replace}"),
		"each item needs the key name":           ofPod("containers: [{image: k}]"),
		"where a name or a number belongs":       ofPod("$retainKeys: [{a: b}]"),
		"does not fit the object":                ofKind("Widget", "[{op: replace, path: /spec/parts/7, value: a}]"),
	} {
		_, err := byStagger(t, written)
		wantError(t, err, want)
	}
}

// kubectl drops the first of these patches, and refuses the second.
func TestWhatIsAbsentCanBeReplaced(t *testing.T) {
	settings := settingsFrom(t, `
patches:
- {target: {kind: Deployment}, patch: "spec: {template: {spec: {affinity: {$patch: replace, nodeAffinity: {}}}}}"}
- {target: {kind: Deployment}, patch: "[{op: replace, path: /spec/paused, value: true}]"}`)
	template, err := Compile(testPackage(t), "1.2.3", settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	rendered := asYAML(t, mustRender(t, template, Tenant{Namespace: "b"})...)
	if !strings.Contains(rendered, "nodeAffinity") || !strings.Contains(rendered, "paused: true") {
		t.Errorf("the patches give:\n%s", rendered)
	}
}

func FuzzPatch(f *testing.F) {
	for _, written := range kustomizePatches {
		f.Add(written.Patch, written.Target != nil)
	}
	f.Fuzz(func(t *testing.T, text string, targeted bool) {
		written := v1alpha1.Patch{Patch: text}
		if targeted {
			written.Target = &v1alpha1.Target{}
		}
		first, _ := byStagger(t, written)
		if second, _ := byStagger(t, written); !gocmp.Equal(first, second) {
			t.Errorf("%q gives two results", text)
		}
	})
}
