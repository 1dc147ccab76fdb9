package integration_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestASwapDropsDefaultedAndCoOwnedFields(t *testing.T) {
	c := parallel(t, "fresh")
	c.Publish("1.0.0", Workload{}.String(), strings.Replace(settings, "mode: strict", "mode: strict, old: x", 1))
	c.Publish("1.1.0", Workload{Spec: "strategy: {type: Recreate}"}.String(), settings)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	config := c.Named("v1", "ConfigMap", a, "settings")
	c.Patch(config, "metadata: {managedFields: [{}]}")
	c.Eventually(func() error {
		if err := c.Get(config); err != nil || len(config.GetManagedFields()) == 0 {
			return errors.Join(errors.New("the ConfigMap has not been applied again"), err)
		}
		return nil
	})

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	awaitDeployment(c, a, "the new strategy", func(d *appsv1.Deployment) bool {
		return d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	})
	awaitField(c, config, "map[mode:strict]", "data")
}

// webhooksOn writes a configuration of fail-closed webhooks for one resource in the class's shared
// namespace. Nothing answers them.
func webhooksOn(resource string, names ...string) string {
	var entries []string
	for _, name := range names {
		entries = append(entries, `{name: `+name+`.CLASS.example.com, admissionReviewVersions: [v1], sideEffects: None,
  clientConfig: {service: {name: webhook, namespace: stagger-CLASS}},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: stagger-CLASS}},
  objectSelector: {matchExpressions: [{key: stagger.dev/context, operator: DoesNotExist}]},
  rules: [{apiGroups: ["*"], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [`+resource+`]}]}`)
	}
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: CLASS},
  webhooks: [` + strings.Join(entries, ", ") + `]}`
}

func TestAnAdoptedConfigurationLosesTheWebhookThatAVersionDrops(t *testing.T) {
	c := parallel(t, "dropped")
	configuration := c.Apply(webhooksOn("leases", "kept", "old"))
	annotate(c, configuration, api.AdoptAnnotation, "CLASS")
	c.Publish("1.0.0", Workload{}.String(), webhooksOn("leases", "kept", "old"))
	c.Publish("1.1.0", Workload{}.String(), webhooksOn("leases", "kept"))
	c.Channel("stable", "1.0.0")
	c.SetClass("adopt: true")
	awaitVersionLabel(c, configuration, "1.0.0")
	c.Channel("stable", "1.1.0")
	awaitVersionLabel(c, configuration, "1.1.0")
	got := fmt.Sprint(configuration.Object["webhooks"])
	if strings.Contains(got, "old.dropped") || !strings.Contains(got, "kept.dropped") {
		t.Errorf("got %s, want only the kept webhook", got)
	}
}

// thingVersions writes the CRD of Thing with v1 as its storage version, and with v1beta1 served or not.
func thingVersions(beta bool) string {
	return ThingCRD("size: {type: integer}") + fmt.Sprintf(`
  - {name: v1beta1, served: %v, storage: false,
      schema: {openAPIV3Schema: {type: object,
        properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}`, beta)
}

func TestAnObjectOutlivesItsAPIVersion(t *testing.T) {
	c := parallel(t, "unserved")
	c.Apply(thingVersions(true))
	for version, apiVersion := range map[string]string{"1.0.0": "v1beta1", "1.1.0": "v1"} {
		c.Publish(version, Workload{}.String(), `{apiVersion: CLASS.example.com/`+apiVersion+`, kind: Thing,
  metadata: {name: db, namespace: "${NAMESPACE}"}, spec: {size: 1}}`)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("manages: []")
	a, behind := c.Tenant("a", "version: 1.0.0"), c.Tenant("behind", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	c.Await(behind, Runs("1.0.0"))
	c.SetContext(a, "")
	c.Await(a, Runs("1.1.0"))
	c.Apply(thingVersions(false))
	c.Eventually(func() error {
		err := c.Get(c.Named("CLASS.example.com/v1beta1", "Thing", a, "db"))
		if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
			return errors.Join(errors.New("v1beta1 is still served"), err)
		}
		return nil
	})

	thing := c.Named("CLASS.example.com/v1", "Thing", a, "db")
	for range 2 {
		c.Patch(thing, "spec: {size: 2}")
		awaitField(c, thing, "1", "spec", "size")
	}
	for _, namespace := range []string{a, behind} {
		c.Delete(c.ContextIn(namespace))
		c.AwaitGone(c.Named("CLASS.example.com/v1", "Thing", namespace, "db"))
	}
}

func TestAKindGetsItsScopeOnceItsCRDArrives(t *testing.T) {
	c := parallel(t, "scope")
	c.Publish("1.0.0", Workload{}.String(), `{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: shared}}`,
		`{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: "own-${NAMESPACE}"}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass(`controllerNamespace: "${NAMESPACE}"`)
	a := c.Tenant("a", "")
	c.Await(a, Stalled(api.ReasonObjectRefused, "does not serve"))
	c.Apply(strings.Replace(ThingCRD(""), "Namespaced", "Cluster", 1))
	c.Await(a, Runs("1.0.0"))
	thing := c.Named("CLASS.example.com/v1", "Thing", "", "shared")
	awaitField(c, thing, c.Name, "metadata", "labels", api.ClassLabel)
	awaitField(c, thing, "<nil>", "metadata", "labels", api.NamespaceLabel)
	awaitField(c, c.Named("CLASS.example.com/v1", "Thing", "", "own-"+a), a, "metadata", "labels", api.NamespaceLabel)
}

func TestAVersionBelowAWithdrawnOneGetsItsCRDField(t *testing.T) {
	c := parallel(t, "withdrawn")
	c.Publish("1.0.0", Workload{}.String(), sharedWorkload("good"), ThingCRD(""))
	c.Publish("1.1.0", Workload{}.String(), sharedWorkload("good"), ThingCRD("colour: {type: string}"))
	c.Publish("2.0.0", Workload{}.String(), sharedWorkload("missing"), ThingCRD("size: {type: integer}"))
	c.Channel("stable", "1.0.0")
	c.SetClass("rollout: {}")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	c.AwaitClass(Ready)
	c.SetClass("rollout: {progressDeadline: 3s}")
	c.Channel("stable", "1.0.0", "2.0.0")
	c.AwaitClass(Stalled(api.ReasonHalted))
	c.SetClass("rollout: {progressDeadline: 10m}")
	thing := applyCustom(c,
		"{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: db, namespace: CLASS-a}, spec: {size: 3}}")

	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonCRDChangeRefused, "spec.size", "withdrawn-a/db"))
	c.Patch(thing, "spec: {size: null}")
	c.Await(a, Runs("1.1.0"))
	applyCustom(c, "{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: db, namespace: CLASS-a}, "+
		"spec: {colour: red}}")
	awaitField(c, thing, "red", "spec", "colour")
}
