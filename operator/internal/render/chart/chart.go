// Package chart renders a Helm chart or a kustomize base, and sorts what it gives into objects that
// all tenants share and objects that each tenant gets.
//
// It renders for two made-up tenants and compares. Their names are then turned into placeholders,
// and that substitution is checked against further real renders.
//
// Templates are programs that may never end, and this package links Helm and kustomize, so only
// the child process of package renderer calls it. The operator's own program must not import it.
package chart

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/check"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// builder is Helm or kustomize.
type builder interface {
	// build renders one release. Later values win.
	build(namespace string, values []map[string]any, checkSchema bool) (*release, error)
	// switchesOf returns the values that may turn off what a template writes.
	switchesOf(template string, values []map[string]any) []valueSwitch
	// warnings say what the builds so far could not check.
	warnings() []string
}

// release is what one build gave.
type release struct {
	*render.Release
	objects []object
	// lookups are the calls of Helm's lookup that were reached.
	lookups []problem
}

// job carries out one render.Job.
type job struct {
	render.Job
	builder builder
	// ofShared has no objects, and says what the class makes of a shared one.
	ofShared release
	// standIns has the stand-in of each value that was kept from Helm, by the value's name.
	standIns map[string]string
	// sharedStandIns are the same for a release that runs once with helm.values, where no tenant has a name either.
	sharedStandIns map[string]string
}

// Render gives the Output that a job asks for. Its error has one line for each problem.
func Render(request render.Job) (_ *render.Output, err error) {
	j := &job{Job: request, standIns: map[string]string{}, sharedStandIns: map[string]string{}}
	switch {
	case j.Format != j.Settings.Format():
		return nil, errors.New("it was fetched for other settings, which differ in being a chart or a kustomize " +
			"base; publish it as a new version")
	case j.Format == channel.Helm:
		j.builder, err = newHelm(j.Job)
	default:
		j.builder, err = newKustomize(j.Files, j.Settings.Kustomize.Path)
	}
	if err != nil {
		return nil, err
	}
	output, err := j.run()
	if err != nil {
		var problems []error
		for _, message := range render.Problems(err) {
			problems = append(problems, errors.New(j.readable(message)))
		}
		return nil, errors.Join(problems...)
	}
	return output, nil
}

func (j *job) run() (_ *render.Output, err error) {
	j.ofShared.Release, err = j.Settings.Release(j.Spec, j.Version, "")
	if err != nil {
		return nil, err
	}
	sorted, err := j.sort(nil)
	if err != nil {
		return nil, err
	}
	output, err := j.output(sorted)
	if err != nil || len(sorted.problems) == 0 {
		return output, err
	}
	j.suggestValues(sorted.problems)
	return nil, errors.Join(describe(sorted.problems), j.laterProblems(output))
}

// laterProblems finds now what would refuse the version once the problems of sorting are solved.
func (j *job) laterProblems(output *render.Output) error {
	if j.isVariant() {
		return nil
	}
	template, err := render.CompileOutput(output, j.Spec, j.Version, j.Settings)
	if err != nil {
		return err
	}
	return check.Class(nil, template).Err()
}

func (j *job) isVariant() bool { return j.Variant.ID != "" }

// tenant is the namespace whose objects go into the Output.
func (j *job) tenant() string {
	if j.Variant.Namespace != "" {
		return j.Variant.Namespace
	}
	return firstSample
}

// input is what may differ between the builds of tenants' releases within one job.
type input struct {
	namespace string
	// extra values go over the class's.
	extra map[string]any
	// probed names a value that gets its second stand-in.
	probed string
}

func (j *job) values(in input) ([]map[string]any, error) {
	values, err := j.Settings.HelmValues(j.Spec, j.Version, in.namespace, j.Variant, func(name string) string {
		j.standIns[name] = standIn(name)
		if name == in.probed {
			return secondStandIn
		}
		return j.standIns[name]
	})
	return append(values, in.extra), err
}

func (j *job) buildTenant(in input) (*release, error) {
	values, err := j.values(in)
	if err != nil {
		return nil, err
	}
	namespace := j.Settings.ControllerNamespaceFor(in.namespace)
	built, err := j.builder.build(namespace, values, in.probed == "")
	if err != nil {
		if len(j.standIns) > 0 {
			err = fmt.Errorf("%w\nHelm got a stand-in for %s, as it does for a value that a tenant sets or "+
				"that has no default; "+
				"if the chart takes only certain texts there, set the value in the class or an override",
				err, placeholders(slices.Sorted(maps.Keys(j.standIns))))
		}
		return nil, err
	}
	if in.namespace == j.Variant.Namespace && !staysText(in.namespace) {
		if err := j.restoreText(built, in); err != nil {
			return nil, err
		}
	}
	built.Release, err = j.Settings.Release(j.Spec, j.Version, in.namespace)
	if err != nil {
		return nil, err
	}
	err = j.place(built, namespace)
	built.objects = slices.DeleteFunc(built.objects, func(o object) bool {
		return len(built.RunOnce(o.Unstructured)) > 0
	})
	return built, err
}
