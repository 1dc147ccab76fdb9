package shared

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// cluster answers the actions of Next from memory, for the class "ours" of the package "ours".
type cluster struct {
	Observed
	t   *testing.T
	now time.Time
	// packages has the manifests of each version.
	packages map[string][]string
	objects  map[inventory.Key]*inventory.Live
	whole    map[inventory.Key]*unstructured.Unstructured
	// refuses names the object whose dry run fails, and setsField says whether an object sets each CRD field.
	refuses   string
	setsField bool
	// answer is what a request of the check Webhooks gets, and tests counts the rounds of those.
	answer Answer
	tests  int
}

func newCluster(t *testing.T, packages map[string][]string) *cluster {
	c := &cluster{
		t: t, now: time.Unix(1e9, 0), packages: packages,
		objects: map[inventory.Key]*inventory.Live{}, whole: map[inventory.Key]*unstructured.Unstructured{},
	}
	c.Class = &v1alpha1.ControllerClass{}
	c.Class.Name = "ours"
	c.Record = &record.Class{Catalog: record.Catalog{Packages: map[string]record.Package{}}}
	c.Settings, c.AllReported, c.OtherClasses = []string{"cfg"}, true, map[string]OtherClass{}
	for version := range packages {
		c.Record.Catalog.Packages[version] = record.Package{Digest: version}
	}
	return c
}

// release makes these the released versions, newest first.
func (c *cluster) release(versions ...string) { c.Heads, c.Released = versions, versions }

// run makes Contexts run these versions, newest first.
func (c *cluster) run(versions ...string) {
	c.InUse, c.Needed = nil, versions
	for _, version := range versions {
		c.InUse = append(c.InUse, record.Revision{Version: version, Settings: "cfg"})
	}
}

func (c *cluster) object(name string) *inventory.Live {
	for _, live := range c.objects {
		if live.Name == name {
			return live
		}
	}
	c.t.Fatalf("there is no object %s", name)
	return nil
}

// pass carries out actions up to Done, and words the writes among them.
func (c *cluster) pass() string {
	var writes []string
	c.Facts, c.Live = NewFacts(), map[inventory.Key]*inventory.Live{}
	for _, object := range c.State.Objects {
		if live := c.objects[object.Key()]; live != nil {
			c.Live[object.Key()] = live
		}
	}
	for range 200 {
		before := inventory.Hash(c.State)
		action := Next(&c.Observed, c.now)
		if inventory.Hash(c.State) != before {
			c.t.Fatal("Next has changed the state that it was given")
		}
		if done, ok := action.(Done); ok {
			c.State, c.Memory, c.Record.Shared = done.State, done.Memory, done.State
			return strings.Join(writes, ", ")
		}
		writes = append(writes, c.carryOut(action)...)
	}
	c.t.Fatalf("the pass does not end: %v", writes)
	return ""
}

func (c *cluster) carryOut(action Action) (writes []string) {
	switch a := action.(type) {
	case Render:
		c.Facts.Rendered[a] = Rendering{Version: c.render(a)}
	case Lookup:
		for _, ref := range a.Refs {
			c.Live[ref.Key()] = c.objects[ref.Key()]
		}
	case Read:
		c.Facts.Whole[a.Ref.Key()] = c.whole[a.Ref.Key()]
	case Search:
		c.Facts.Found = new(slices.SortedFunc(maps.Values(c.objects), func(a, b *inventory.Live) int {
			return strings.Compare(a.Name, b.Name)
		}))
	case CompareCRDs:
		for _, crd := range a.CRDs {
			c.Facts.Compared[crd.Hash] = c.compare(crd, a.Dependents)
		}
	case CompareVersions:
		c.Facts.Lacking[[2]string{a.Older.Version, a.Newer.Version}] = Lacking(a.Older, a.Newer)
	case AwaitCRDs:
		for _, name := range a.Names {
			c.NoteEstablished(name)
		}
	case Check:
		for _, write := range a.Writes {
			c.Facts.Checked[write.ID()] = true
			ownership := inventory.Ownership{Owner: write.Owner, Adopt: write.Adopt}
			if write.Entry.Name == c.refuses {
				c.Facts.Refused[write.ID()] = &conditions.Obstacle{
					Reason:  v1alpha1.ReasonObjectRefused,
					Message: "refused",
				}
			} else if write.Live != nil && !ownership.Covers(write.Entry, write.Live) {
				c.Facts.Refused[write.ID()] = ownership.Conflict(write.Live)
			}
		}
	case Apply:
		for _, write := range a.Writes {
			writes = append(writes, c.apply(write))
		}
	case Remove:
		for _, object := range a.Objects {
			writes = append(writes, "delete "+object.Name)
			delete(c.objects, object.Key())
		}
		for _, object := range slices.Concat(a.Objects, a.Leave) {
			c.NoteRemoved(object.Key())
		}
	case Delete:
		live := c.objects[a.Object.Key()]
		live.Terminating, live.DeletedAt = true, c.now
		writes = append(writes, "finalize "+live.Name)
	case DeleteStuckPods:
		c.NoteUnblocked(a.StatefulSet)
		writes = append(writes, "unblock "+a.StatefulSet.Name)
	case FindRequests:
		for _, webhook := range a.Webhooks {
			c.Facts.Requests[webhook.WebhookRef] = nil
			if c.answer == (Answer{}) && len(webhook.Rules) > 0 {
				c.Facts.Requests[webhook.WebhookRef] = []record.TestRequest{{Verb: record.TestUpdate}}
			}
		}
	case TestWebhooks:
		c.Facts.Answers = map[record.TestRequest]Answer{a.Requests[0]: c.answer}
		c.tests++
	case ReleaseJob:
		if a.Job.Name == c.refuses {
			c.Facts.Unreleased[a.Job.Key()] = true
			break
		}
		a.Job.Finalizers = nil
		writes = append(writes, "release "+a.Job.Name)
	case SetState:
		c.State = a.State
	case Save:
		c.State, c.Record.Shared = a.State, a.State
	default:
		c.t.Fatalf("unexpected action %T", action)
	}
	return writes
}

func (c *cluster) render(request Render) Version {
	version := Version{Version: request.Version, Ignored: func(*unstructured.Unstructured) (ignored inventory.Ignored) {
		for _, rule := range c.Class.Spec.Ignore {
			ignored = append(ignored, rule.Paths...)
		}
		return ignored
	}}
	var crds []render.CRD
	for _, text := range c.packages[request.Version] {
		data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "SETTINGS", request.Settings)))
		object := &unstructured.Unstructured{}
		if err := errors.Join(err, object.UnmarshalJSON(data)); err != nil {
			c.t.Fatal(err)
		}
		if object.GetKind() == inventory.CRD.Kind {
			crds = append(crds, render.CRD{Name: object.GetName(), JSON: data})
			continue
		}
		object.SetLabels(map[string]string{v1alpha1.ClassLabel: request.Class, v1alpha1.VersionLabel: request.Version})
		if render.MayBeOwnRole(inventory.RefOf(object)) {
			object.SetLabels(map[string]string{v1alpha1.ClassLabel: request.Class})
			version.OwnRoles = append(version.OwnRoles, object)
			continue
		}
		version.Objects = append(version.Objects, object)
	}
	version.CRDs = CRDsOf(request.Version, crds)
	return version
}

func (c *cluster) compare(crd CRD, dependents bool) Comparison {
	data, _ := c.whole[crd.Ref().Key()].MarshalJSON()
	live, liveErr := CRD{CRD: render.CRD{JSON: data}}.Decode()
	wanted, err := crd.Decode()
	if err := errors.Join(liveErr, err); err != nil {
		c.t.Fatal(err)
	}
	comparison := Compare(live, wanted)
	if !dependents {
		return comparison
	}
	changes, objects := crdcheck.Compare(live, wanted), map[string][]string{}
	for _, change := range changes {
		if c.setsField {
			objects[change.ID] = []string{"team/db"}
		}
	}
	return comparison.WithDependents(changes, objects, nil)
}

// apply words the write as the object's name and version, and whether it is a repair or fails open.
func (c *cluster) apply(write Write) string {
	manifest := write.Manifest
	if write.CRD != nil {
		manifest, _ = write.CRD.Manifest("ours", "ours")
	}
	live := &inventory.Live{
		Ref:         write.Entry.Ref,
		Owner:       inventory.OwnerOf(manifest.GetLabels()),
		Version:     manifest.GetLabels()[v1alpha1.VersionLabel],
		Package:     "ours",
		Content:     contentOf(manifest),
		Managed:     true,
		Fingerprint: "as applied",
		Finalizers:  manifest.GetFinalizers(),
	}
	if live.IsWorkload() {
		live.Scale = &inventory.Scale{Replicas: 1, Observed: true, Generation: 1}
		if !strings.Contains(fmt.Sprint(manifest.Object), "broken") {
			live.Scale.Available = 1
		}
	}
	c.objects[live.Key()], c.whole[live.Key()] = live, manifest
	c.NoteWritten(write, live, false)
	words := live.Name + " " + live.Version
	if write.Repair {
		c.NoteRepaired(repair.Repair{
			Ref:   live.Ref,
			Cause: &inventory.Interference{Manager: "rival", Pointer: "/data/a"},
		}, c.now)
		words += " repaired"
	}
	if strings.Contains(fmt.Sprint(manifest.Object), "failurePolicy:Ignore") {
		words += " open"
	}
	return words
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

func role(verb string) string {
	return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: role}, rules: [{verbs: [" +
		verb + "]}]}"
}

func server(image string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: server}, " +
		"spec: {template: {spec: {containers: [{image: " + image + "}]}}}}"
}

func job(image string) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {containers: [{image: " +
		image + "}]}}}}"
}

const custom = "{apiVersion: example.com/v1, kind: Thing, metadata: {name: custom}}"

const hook = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, " +
	"metadata: {name: hook}, webhooks: [{name: a}]}"

func crd(fields ...string) string {
	var properties []string
	for _, field := range fields {
		properties = append(properties, field+": {type: string}")
	}
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd},
  spec: {names: {kind: Thing},
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {` + strings.Join(properties, ", ") + `}}}}]}}`
}
