package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stagger-operator/stagger/operator/internal/render/check"
)

// resourceColumnWidth is where a long list of resources goes on to the next line.
const resourceColumnWidth = 70

func newCheckCommand(streams genericiooptions.IOStreams) *cobra.Command {
	o := &renderOptions{streams: streams, cluster: genericclioptions.NewConfigFlags(false), fallbackNamespace: "tenant"}
	cmd := &cobra.Command{
		Use:   "check [CLASS]",
		Short: "Show what each copy of a controller may do, and what is wrong with its package or chart",
		Long: `Render one version for one namespace, list the rights that its copy of the controller gets, and
report what cannot work. The operator refuses a version that has an error, and shows the warnings in
the class's status. The exit code is 1 if there is an error.

It takes the same arguments as render. With -f no cluster is needed, and neither is -n.`,
		Example: `  # Check a class before you apply it
  kubectl stagger check -f class.yaml

  # Check a release before you allow it, for a cluster that runs Kubernetes 1.33
  kubectl stagger check -f class.yaml --version 2.9.0 --kube-version 1.33`,
		Args:         cobra.MaximumNArgs(1),
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := o.newJob(cmd.Context(), strings.Join(args, ""))
			if err != nil {
				return err
			}
			return job.check(cmd.Context(), streams.Out, o.version)
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

func (j *renderJob) check(ctx context.Context, out io.Writer, asked string) error {
	version, err := j.resolve(asked)
	if err != nil {
		return err
	}
	// A failure to read the source is no finding about the version.
	if _, err := j.fetch(ctx, version); err != nil {
		return err
	}
	var report check.Report
	template, objects, err := j.renderUnchecked(ctx, version)
	if err == nil {
		report = check.Tenant(template, j.tenant.Namespace, objects)
		writeLine(out, "Version %s of %s runs for the namespace %s with these rights:", version, j.class.Name, j.tenant.Namespace)
		writeLine(out, "")
		writeTable(out, "", rightsTable(report.Scopes))
		writeLine(out, "")
		err = j.checkPatches(ctx, version)
	}
	if err != nil {
		report.Errors = append(report.Errors, strings.Split(err.Error(), "\n")...)
	}
	for _, message := range report.Errors {
		writeLine(out, "error: %s", message)
	}
	for _, message := range report.Warnings {
		writeLine(out, "warning: %s", message)
	}
	if len(report.Errors) > 0 {
		return errors.New("version " + version + " would be refused")
	}
	writeLine(out, "No errors.")
	return nil
}

func rightsTable(scopes []check.Scope) (rows [][]string) {
	row := func(cells ...string) { rows = append(rows, cells) }
	row("WHERE", "VERBS", "RESOURCES")
	for _, scope := range scopes {
		where := "cluster-wide"
		if scope.Namespace != "" {
			where = fmt.Sprintf("%s (%s)", scope.Namespace, scope.Where)
		}
		if len(scope.Rights) == 0 {
			row(where, "none", "")
		}
		for _, right := range scope.Rights {
			verbs, line := strings.Join(right.Verbs, ","), ""
			for _, resource := range right.Resources {
				if line != "" && len(line)+len(resource) > resourceColumnWidth {
					row(where, verbs, strings.TrimSpace(line))
					where, verbs, line = "", "", ""
				}
				line += resource + ", "
			}
			row(where, verbs, strings.TrimSuffix(line, ", "))
			where = ""
		}
	}
	return rows
}
