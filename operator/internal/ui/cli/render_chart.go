package cli

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/chart"
	"github.com/stagger-operator/stagger/operator/internal/renderer"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// serveIfRenderer takes over where this process was started by renderChart.
func serveIfRenderer() { renderer.ServeIfChild(chart.Render) }

// renderChart starts this program a second time, under the same limits as the operator sets.
func renderChart(ctx context.Context, job render.Job) (*render.Output, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return renderer.Renderer{Program: self}.Render(ctx, job)
}

// chartFlags say what a chart is told about the cluster.
type chartFlags struct {
	kubeVersion string
	apiVersions []string
}

func (f *chartFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeVersion, "kube-version", "", "The version of Kubernetes that a chart sees (default: the cluster's, or with -f, Helm's default)")
	flags.StringSliceVar(&f.apiVersions, "api-versions", nil, "More API versions that a chart sees, such as monitoring.coreos.com/v1")
}

func (f *chartFlags) applyTo(cluster *render.Cluster) {
	if f.kubeVersion != "" {
		cluster.KubeVersion = f.kubeVersion
	}
	cluster.APIVersions = append(cluster.APIVersions, f.apiVersions...)
}

func (j *renderJob) compile(ctx context.Context, pkg *channel.Package, version string) (*render.Template, error) {
	if pkg.Format == channel.Plain {
		return render.Compile(pkg, version, j.settings, nil)
	}
	output, err := renderChart(ctx, render.NewJob(pkg, version, j.settings, j.cluster))
	if err != nil {
		return nil, err
	}
	return render.CompileOutput(output, pkg.Spec, version, j.settings)
}
