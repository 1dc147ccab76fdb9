package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const chartName, chartVersion = "external-secrets", "2.9.0"

// compareChart brings up the same objects from an upstream chart and from a plain package, each on a
// fresh cluster. The chart's time includes rendering it.
func compareChart(ctx context.Context, o options, namespaces int) error {
	dir, err := os.MkdirTemp("", "stagger-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	chart, err := upstreamChart(filepath.Join(dir, "chart"))
	if err != nil {
		return err
	}
	plain, err := chart.asPlain(ctx, filepath.Join(dir, "plain"))
	if err != nil {
		return err
	}
	fmt.Printf("\n%d namespaces of %s %s\n", namespaces, chartName, chartVersion)
	times := []figure{
		{"plain package: until every Context is Ready", "%.1f s"},
		{"chart: until every Context is Ready", "%.1f s"},
	}
	ratio, all := figure{"the chart over the plain package", "%.2f×"}, samples{}
	for run := range o.runs {
		for i, pkg := range []benchPackage{plain, chart} {
			o.pkg = pkg
			b := &bench{ctx: ctx, options: o, result: &result{namespaces: namespaces, compared: true}}
			err := b.onFreshCluster(func(b *bench) error {
				if err := errors.Join(b.startOperator(), b.await(b.allRun(chartVersion))); err != nil {
					return err
				}
				took := time.Since(b.launched)
				all.add(times[i], took.Seconds())
				_, err := b.reportCost(times[i].label, took, b.OperatorPid(), b.launched)
				return err
			})
			if err != nil {
				return err
			}
		}
		all.add(ratio, all[times[1]][run]/all[times[0]][run])
	}
	fmt.Printf("\nthe median and range of %d runs\n", o.runs)
	all.report(times[0], times[1], ratio)
	return nil
}

// upstreamChart is the class in examples/, reading its chart from a new folder of channels.
func upstreamChart(channels string) (benchPackage, error) {
	pkg := benchPackage{class: chartName, channels: channels, newer: chartVersion}
	archive, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "..", "shared", "real", "charts", chartName,
		chartName+"-"+chartVersion+".tgz"))
	if err != nil {
		return pkg, fmt.Errorf("--chart needs upstream's chart: %w", err)
	}
	var class v1alpha1.ControllerClass
	written, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "examples", chartName, "class.yaml"))
	err = errors.Join(err, yaml.Unmarshal(written, &class))
	pkg.spec = v1alpha1.ControllerClassSpec{
		Helm:                class.Spec.Helm,
		ControllerNamespace: "stagger-${INSTANCE}",
		SharedNamespace:     "stagger-" + chartName,
	}
	return pkg, errors.Join(err, pkg.publish("chart.tgz", archive))
}

// asPlain turns what the chart renders for one namespace into a package with placeholders. It
// checks with another namespace that the two give the same objects.
func (p benchPackage) asPlain(ctx context.Context, channels string) (benchPackage, error) {
	const sample = "sample"
	plain := p
	plain.channels, plain.spec.Helm = channels, nil
	rendered, err := p.render(ctx, sample+"-of-a-tenant")
	if err != nil {
		return plain, err
	}
	own := regexp.MustCompile(`stagger-` + sample + `[-a-z0-9]+`).Find(rendered)
	manifest := strings.NewReplacer(string(own), "${CONTROLLER_NAMESPACE}", sample+"-of-a-tenant", "${NAMESPACE}").
		Replace(string(rendered))
	if err := plain.publish("manifest.yaml", []byte(manifest)); err != nil {
		return plain, err
	}
	fromChart, chartErr := p.render(ctx, tenantName(0))
	fromPlain, err := plain.render(ctx, tenantName(0))
	err = errors.Join(chartErr, err)
	if err == nil && !bytes.Equal(fromChart, fromPlain) {
		err = errors.New("the plain package does not give the chart's objects")
	}
	return plain, err
}

func (p benchPackage) publish(name string, content []byte) error {
	folder := filepath.Join(p.channels, "packages", p.class, p.newer)
	return errors.Join(os.MkdirAll(folder, 0o750), os.WriteFile(filepath.Join(folder, name), content, 0o600),
		os.WriteFile(filepath.Join(p.channels, "stable"), []byte("manifests: [{version: "+p.newer+"}]\n"), 0o600))
}

func (p benchPackage) render(ctx context.Context, namespace string) ([]byte, error) {
	plugin, err := testcluster.Build(ctx, "./operator/cmd/kubectl-stagger")
	if err != nil {
		return nil, err
	}
	class, err := yaml.Marshal(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(),
		"kind":       "ControllerClass",
		"metadata":   map[string]string{"name": p.class},
		"spec":       p.spec,
	})
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, plugin, "render", "-f", "-", "--channels", p.channels, "-n", namespace)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(class), os.Stderr
	return cmd.Output()
}
