package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

const (
	defaultProbeTimeout = 2 * time.Minute
	maxProbeObjectBytes = 32 << 10
	probePrefix         = "stagger-probe-"
)

// ProbeTimeout gives the time that a probe's objects have to become ready.
func ProbeTimeout(class *v1alpha1.ControllerClass) time.Duration {
	return DurationOr(cmp.Or(Checks(class).Probe, &v1alpha1.ProbeCheck{}).Timeout, defaultProbeTimeout)
}

// ProbeNames gives what the name of every run of a class's probe begins with.
func ProbeNames(class string) string { return probePrefix + inventory.Hash(class)[:4] }

// NewProbeName gives the value of ${PROBE} for a run that begins now.
func NewProbeName(class, namespace string, now time.Time) string {
	return ProbeNames(class) + inventory.Hash([]any{namespace, now.UnixNano()})[:8]
}

var probeName = regexp.MustCompile(probePrefix + `[0-9a-f]{12}`)

// IsOfProbe reports whether an object is a probe's, or one that a controller has named after such an object.
func IsOfProbe(object metav1.Object) bool {
	return object.GetLabels()[v1alpha1.ProbeLabel] != "" || probeName.MatchString(object.GetName())
}

// ProbeObjects gives the objects of one run of the class's probe. It leaves out any that Validate refuses.
func ProbeObjects(class *v1alpha1.ControllerClass, scope QueryScope, name string) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, written := range cmp.Or(Checks(class).Probe, &v1alpha1.ProbeCheck{}).Objects {
		if object, err := probeObject(written, scope, name); err == nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// ProbeKinds gives the kind of each object of the class's probe.
func ProbeKinds(class *v1alpha1.ControllerClass) (kinds []schema.GroupVersionKind) {
	for _, object := range ProbeObjects(class, sampleScope, sampleProbe) {
		kinds = append(kinds, object.GroupVersionKind())
	}
	return kinds
}

// ValidateProbeScope refuses the first object of the class's probe whose kind is cluster-scoped.
func ValidateProbeScope(class *v1alpha1.ControllerClass, clusterScoped func(schema.GroupKind) bool) error {
	for i, kind := range ProbeKinds(class) {
		if clusterScoped(kind.GroupKind()) {
			return fmt.Errorf("spec.rollout.checks.probe.objects[%d]: %s is not a namespaced kind, "+
				"and a probe creates objects only in the tenant's namespace; remove it", i, kind.Kind)
		}
	}
	return nil
}

var (
	sampleScope = QueryScope{Namespace: "tenant", ControllerNamespace: "own", Instance: "instance", Version: "1.0.0"}
	sampleProbe = NewProbeName("", "", time.Time{})
)

func probeObject(written runtime.RawExtension, scope QueryScope, name string) (*unstructured.Unstructured, error) {
	if len(written.Raw) > maxProbeObjectBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(written.Raw), maxProbeObjectBytes)
	}
	// No value needs quoting in JSON. As in a package, $${ stands for the text ${.
	parts := strings.Split(string(written.Raw), "$${")
	for i, part := range parts {
		parts[i] = scope.Expand(strings.ReplaceAll(part, "${PROBE}", name))
		if unknown := placeholder.FindString(parts[i]); unknown != "" {
			return nil, fmt.Errorf("it cannot use %.64s; it may use ${PROBE}, ${NAMESPACE}, ${CONTROLLER_NAMESPACE}, "+
				"${INSTANCE} and ${VERSION}, and $${ for the text itself", unknown)
		}
	}
	object := &unstructured.Unstructured{}
	err := kjson.Unmarshal([]byte(strings.Join(parts, "${")), &object.Object)
	labels, _, labelsErr := unstructured.NestedStringMap(object.Object, "metadata", "labels")
	switch {
	case err != nil || object.GroupVersionKind().Version == "" || object.GetKind() == "" || object.GetName() == "":
		return nil, errors.New(`it needs apiVersion, kind and metadata.name, such as name: "${PROBE}"`)
	case labelsErr != nil:
		return nil, errors.New("its labels must be text; put their values in quotes")
	case object.GetNamespace() != "" && object.GetNamespace() != scope.Namespace:
		return nil, errors.New("it is created in the tenant's namespace; remove metadata.namespace")
	}
	object.SetNamespace(scope.Namespace)
	object.SetLabels(k8slabels.Merge(labels, map[string]string{v1alpha1.ProbeLabel: name}))
	// A status that came with the object would pass for the controller's.
	delete(object.Object, "status")
	return object, nil
}

func validateProbe(check *v1alpha1.ProbeCheck) error {
	if check == nil {
		return nil
	}
	if DurationOr(check.Timeout, time.Second) < time.Second {
		return errors.New("timeout: it must be at least 1s")
	}
	seen := map[inventory.Key]bool{}
	for i, written := range check.Objects {
		object, err := probeObject(written, sampleScope, sampleProbe)
		if err != nil {
			return fmt.Errorf("objects[%d]: %w", i, err)
		}
		key := inventory.RefOf(object).Key()
		if seen[key] {
			return fmt.Errorf("objects[%d]: an earlier %s has the same name; add something to ${PROBE}", i, key.Kind)
		}
		seen[key] = true
	}
	return nil
}
