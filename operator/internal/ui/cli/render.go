package cli

import (
	"bytes"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stagger-operator/stagger/operator/internal/ui/preview"
)

// renderOptions are the flags of render and check.
type renderOptions struct {
	preview.Options
	streams       genericiooptions.IOStreams
	version, from string
	diff          bool
}

func newRenderOptions(streams genericiooptions.IOStreams) *renderOptions {
	warn := func(format string, args ...any) { writeLine(streams.ErrOut, "note: "+format, args...) }
	return &renderOptions{
		streams: streams,
		Options: preview.Options{Stdin: streams.In, Cluster: genericclioptions.NewConfigFlags(false), Warn: warn},
	}
}

func newRenderCommand(streams genericiooptions.IOStreams) *cobra.Command {
	o := newRenderOptions(streams)
	cmd := &cobra.Command{
		Use:   "render [CLASS]",
		Short: "Print what Stagger would apply for a namespace, or what a version would change",
		Long: `Print the CRDs, shared objects and per-namespace objects of one version, as YAML.

With -f no cluster is needed. The files hold a ControllerClass and, if wanted, a Context, a
Namespace (for its labels) and the Secret of the class's source. Without -f these are read from the
cluster. The output holds the package's Secrets; --diff masks them.`,
		Example: `  # Check a package in CI
  kubectl stagger render -f class.yaml --channels ./channels -n team-a

  # See what 1.3.0 would change in a namespace, before pinning it
  kubectl stagger render example -n team-a --diff --version 1.3.0`,
		Args:         cobra.MaximumNArgs(1),
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			className := ""
			if len(args) > 0 {
				className = args[0]
			}
			return o.run(cmd.Context(), className)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.diff, "diff", false, "Show what --version would change in the namespace, as a unified diff")
	flags.StringVar(&o.from, "from", "", "With --diff, the version to compare with (default: the Context's)")
	o.addFlags(flags)
	return cmd
}

// addFlags adds those that render and check have in common.
func (o *renderOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&o.Files, "filename", "f", nil,
		"A file with a ControllerClass, Context or Namespace; - is standard input")
	flags.StringVar(&o.Channels, "channels", "",
		"The folder with channels and packages, in place of the class's source")
	flags.StringVar(&o.version, "version", "", "The version or range to render, in place of the Context's")
	flags.StringVar(&o.OperatorNamespace, "operator-namespace", "stagger-system",
		"The operator's namespace, which has the Secret of the class's source")
	flags.StringVar(&o.KubeVersion, "kube-version", "",
		"The version of Kubernetes that a chart sees (default: the cluster's, or with -f, Helm's default)")
	flags.StringSliceVar(&o.APIVersions, "api-versions", nil,
		"More API versions that a chart sees, such as monitoring.coreos.com/v1")
	flags.StringVar(&o.ProxyImage, "proxy-image", "stagger.local/stagger-proxy:dev",
		"The image of the proxy's sidecar, as the operator's flag names it")
	o.Cluster.AddFlags(flags)
}

func (o *renderOptions) run(ctx context.Context, className string) error {
	switch {
	case o.diff && o.version == "":
		return errors.New("--diff needs the new version; add --version")
	case !o.diff && o.from != "":
		return errors.New("--from goes with --diff; add that, or use --version")
	}
	job, err := preview.NewJob(ctx, o.Options, className)
	if err != nil {
		return err
	}
	// Nothing is printed unless all is well, since the output may be piped into kubectl apply.
	var out bytes.Buffer
	if o.diff {
		err = job.WriteDiff(ctx, &out, o.from, o.version)
	} else {
		err = job.WriteObjects(ctx, &out, o.version)
	}
	if err != nil {
		return err
	}
	_, err = out.WriteTo(o.streams.Out)
	return err
}
