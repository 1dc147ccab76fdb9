package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// chartState is what a Template keeps of an Output besides its objects.
type chartState struct {
	cluster       Cluster
	sharedHashes  map[string]string
	forEachTenant bool
	altered       []string
	warnings      []string
	isVariant     bool
}

// CompileOutput is Compile for the class's own Output of a chart or a base. Its objects are sorted
// already, and from here on they are treated like those of a plain package.
func CompileOutput(output *Output, spec channel.PackageSpec, version string, s Settings) (*Template, error) {
	c, err := newCompiler(spec, version, s.clone(), nil)
	if err != nil {
		return nil, err
	}
	c.chart = &chartState{cluster: output.Cluster, sharedHashes: output.SharedHashes}
	if err := c.takePerNamespace(output); err != nil {
		return nil, err
	}
	shared := make([]channel.Object, len(output.Shared))
	for i, manifest := range output.Shared {
		var head metav1.PartialObjectMetadata
		if err := kjson.Unmarshal(manifest.Object, &head); err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.Origin, err)
		}
		shared[i] = channel.Object{
			Origin:           manifest.Origin,
			GroupVersionKind: head.GroupVersionKind(),
			Name:             head.Name,
			JSON:             manifest.Object,
		}
	}
	return c.compile(shared, func(object channel.Object) error {
		src, err := chartSource(object.Origin, object.JSON)
		c.sharedSources = append(c.sharedSources, src)
		return err
	})
}

func chartSource(origin string, data []byte) (source, error) {
	obj := &unstructured.Unstructured{}
	err := kjson.Unmarshal(data, &obj.Object)
	description := describeObject(channel.Object{
		Origin:           origin,
		GroupVersionKind: obj.GroupVersionKind(),
		Name:             obj.GetName(),
	})
	return source{description: description, object: obj, sorted: true}, err
}

func (t *Template) takePerNamespace(output *Output) error {
	t.perNamespace, t.chart.forEachTenant, t.chart.altered = nil, output.ForEachTenant, output.Altered
	t.chart.warnings = output.Warnings
	for _, manifest := range output.PerNamespace {
		src, err := chartSource(manifest.Origin, manifest.Object)
		if err != nil {
			return fmt.Errorf("%s: %w", manifest.Origin, err)
		}
		src.perNamespace, src.sameName = true, manifest.SameName
		t.perNamespace = append(t.perNamespace, src)
	}
	return nil
}

// IsChart reports whether the template comes from a Helm chart or a kustomize base.
func (t *Template) IsChart() bool { return t.chart != nil }

// For returns the template on which to call Tenant. That is t itself, unless it is a chart that the
// tenant's overrides, values or name make render differently. load then gives the Output that is needed.
func (t *Template) For(tenant Tenant, load func(Variant) (*Output, error)) (*Template, error) {
	if t.chart == nil {
		return t, nil
	}
	byValues, byName, differs, err := t.variantsFor(tenant)
	if err != nil {
		return nil, err
	}
	result := t
	if differs {
		result, err = t.with(byValues, load)
		if err != nil {
			return nil, err
		}
	}
	// Charts often test for the names of Kubernetes's own namespaces, which no stand-in reveals.
	builtIn := tenant.Namespace == metav1.NamespaceDefault || strings.HasPrefix(tenant.Namespace, "kube-")
	if !result.chart.forEachTenant && !builtIn {
		return result, nil
	}
	return t.with(byName, load)
}

// PossibleVariants gives every Variant that For may ask for.
func (t *Template) PossibleVariants(tenant Tenant) ([]Variant, error) {
	if t.chart == nil {
		return nil, nil
	}
	byValues, byName, _, err := t.variantsFor(tenant)
	return []Variant{byValues, byName}, err
}

// variantsFor gives the Variant for a tenant's values, and that for its name too. differs is false if
// the first would be the class's own Output.
func (t *Template) variantsFor(tenant Tenant) (byValues, byName Variant, differs bool, _ error) {
	byValues = Variant{Overrides: tenant.Overrides, TenantValues: slices.Sorted(maps.Keys(tenant.plainValues()))}
	own, ownErr := t.hashOfValues(Variant{})
	wanted, err := t.hashOfValues(byValues)
	if err := errors.Join(ownErr, err); err != nil {
		return byValues, byName, false, conditions.Stall(v1alpha1.ReasonRenderFailed, err.Error())
	}
	byValues.ID = wanted
	byName = byValues
	byName.ID, byName.Namespace = inventory.Hash([]string{wanted, tenant.Namespace}), tenant.Namespace
	return byValues, byName, wanted != own, nil
}

func (t *Template) hashOfValues(variant Variant) (string, error) {
	values, err := t.settings.HelmValues(t.spec, t.version, sampleNamespace, variant, func(name string) string {
		return "${" + name + "}"
	})
	return inventory.Hash(values), err
}

func (t *Template) with(variant Variant, load func(Variant) (*Output, error)) (*Template, error) {
	output, err := load(variant)
	if err != nil {
		return nil, err
	}
	result := *t
	result.chart = &chartState{isVariant: true}
	return &result, result.takePerNamespace(output)
}

// VariantJob returns the job for a Variant, which sees the cluster as the class's own Output did.
func (t *Template) VariantJob(pkg *channel.Package, variant Variant) Job {
	job := NewJob(pkg, t.version, t.settings, t.chart.cluster)
	job.Variant, job.SharedHashes = variant, t.chart.sharedHashes
	return job
}

// admitToChart refuses a tenant for whom the chart's output would hold what it made of a stand-in.
func (t *Template) admitToChart(tenant Tenant, s *scope) error {
	if t.chart == nil {
		return nil
	}
	s.known[ValuesHash] = text{inventory.Hash(tenant.plainValues()), fromTenant}
	var problems []error
	for _, name := range t.chart.altered {
		if _, set := tenant.NamespaceValues[name]; set {
			problems = append(problems, fmt.Errorf("the chart changes or drops the value of %s, "+
				"and a value from %s must come out of it unchanged; "+
				"ask the admin to set it in an override", name, s.namespaceKey(name)))
			continue
		}
		if _, set := tenant.Values[name]; !set {
			problems = append(problems, fmt.Errorf("${%[1]s} has no value; set values.%[1]s in the class", name))
			continue
		}
		problems = append(problems, fmt.Errorf("the chart changes or drops the value of %[1]s, "+
			"and a tenant's value must come out of it unchanged; "+
			"remove %[1]s from the Context, and ask the admin to set it in an override", name))
	}
	return errors.Join(problems...)
}
