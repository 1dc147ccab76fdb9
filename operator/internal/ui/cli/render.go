package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"
)

type renderOptions struct {
	streams           genericiooptions.IOStreams
	cluster           *genericclioptions.ConfigFlags
	files             []string
	channels          string
	version, from     string
	diff              bool
	operatorNamespace string
	chart             chartFlags
	// fallbackNamespace is for files that name no namespace. Where it is empty, that is an error.
	fallbackNamespace string
}

func newRenderCommand(streams genericiooptions.IOStreams) *cobra.Command {
	o := &renderOptions{streams: streams, cluster: genericclioptions.NewConfigFlags(false)}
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
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "A file with a ControllerClass, Context or Namespace; - is standard input")
	flags.StringVar(&o.channels, "channels", "", "The folder with channels and packages, in place of the class's source")
	flags.StringVar(&o.version, "version", "", "The version or range to render, in place of the Context's")
	flags.StringVar(&o.operatorNamespace, "operator-namespace", "stagger-system", "The operator's namespace, which has the Secret of the class's source")
	o.chart.addTo(flags)
	o.cluster.AddFlags(flags)
}

func (o *renderOptions) newJob(ctx context.Context, className string) (*renderJob, error) {
	read := o.readFiles
	if len(o.files) == 0 {
		if className == "" {
			return nil, errors.New("name a class in the cluster, or give its file with -f")
		}
		read = o.readCluster
	}
	input, err := read(ctx, className)
	if err != nil {
		return nil, err
	}
	o.chart.applyTo(&input.cluster)
	return newRenderJob(ctx, input, o.channels, o.warn)
}

func (o *renderOptions) run(ctx context.Context, className string) error {
	switch {
	case o.diff && o.version == "":
		return errors.New("--diff needs the new version; add --version")
	case !o.diff && o.from != "":
		return errors.New("--from goes with --diff; add that, or use --version")
	}
	job, err := o.newJob(ctx, className)
	if err != nil {
		return err
	}
	// Nothing is printed unless all is well, since the output may be piped into kubectl apply.
	var out bytes.Buffer
	if o.diff {
		err = job.writeDiff(ctx, &out, o.from, o.version)
	} else {
		err = job.writeObjects(ctx, &out, o.version)
	}
	if err != nil {
		return err
	}
	_, err = out.WriteTo(o.streams.Out)
	return err
}

func (o *renderOptions) warn(format string, args ...any) {
	_, _ = fmt.Fprintf(o.streams.ErrOut, "note: "+format+"\n", args...)
}

func (j *renderJob) writeObjects(ctx context.Context, out *bytes.Buffer, asked string) error {
	version, err := j.resolve(asked)
	if err != nil {
		return err
	}
	template, perNamespace, err := j.render(ctx, version)
	if err != nil {
		return err
	}
	if err := j.checkPatches(ctx, version); err != nil {
		return err
	}
	shared, err := template.Shared()
	if err != nil {
		return err
	}
	crds := template.CRDs()
	if newest := j.newestReleased(); newest != "" && newest != version && len(crds)+len(shared) > 0 {
		j.warn("these are the shared objects of %s; a cluster takes them from the newest released version, now %s", version, newest)
	}
	var documents []any
	for _, crd := range crds {
		documents = append(documents, json.RawMessage(crd.JSON))
	}
	for _, obj := range append(shared, perNamespace...) {
		documents = append(documents, obj.Object)
	}
	for _, document := range documents {
		text, err := yaml.Marshal(document)
		if err != nil {
			return err
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	return nil
}
