package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/window"
)

type addWindowOptions struct {
	change
	window            v1alpha1.Window
	length            days
	appliesTo         v1alpha1.AppliesTo
	namespaceSelector string
	objects           []string
	clusterWide       bool
}

func newWindowsAddCommand(s *session) *cobra.Command {
	o := addWindowOptions{window: v1alpha1.Window{Kind: "deny"}}
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Create a window for the namespace's Contexts, or impose one on the cluster",
		Example: `  # No reconciling at weekends, Berlin time
  kubectl stagger windows add weekend --schedule '0 18 * * FRI' --duration 62h --time-zone Europe/Berlin

  # Leave one object alone for five hours
  kubectl stagger windows add by-hand --start 2027-03-01T13:00:00Z --for 5h --object Widget.example.stagger.dev/db

  # Stop every controller in the cluster until the window is deleted
  kubectl stagger windows add maintenance --cluster-wide --start now`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := refuseEmpty(cmd, "contexts", "namespaces", "namespace-selector", "clusters",
				"object", "start", "end")
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("for") && o.length == 0 {
				return errors.New("--for must be longer than 0")
			}
			return o.run(cmd.Context(), s, args[0])
		},
	}
	flags := cmd.Flags()
	addChoiceFlag(cmd, &o.window.Kind, "kind", "", "Whether the window allows or denies", "allow", "deny")
	addChoiceFlag(cmd, &o.window.Blocks, "blocks", "", "What the window holds back (default: Running)",
		window.Running, window.Upgrades)
	flags.StringVar(&o.window.Schedule, "schedule", "", "When it starts, in five cron fields")
	flags.StringVar(&o.window.Duration, "duration", "", "How long each occurrence of the schedule lasts, as 90m or 2d")
	flags.StringVar(&o.window.TimeZone, "time-zone", "", "The IANA zone of the schedule (default: UTC)")
	flags.StringVar(&o.window.Start, "start", "", "When a window that happens once starts: an RFC 3339 time, or now")
	flags.StringVar(&o.window.End, "end", "", "When it ends, as an RFC 3339 time")
	flags.Var(&o.length, "for", "How long it lasts from --start, or from now")
	flags.StringVar(&o.window.Description, "description", "", "What the window is for")
	flags.BoolVar(&o.window.ManualSync, "manual-sync", false, "Let resume --for open it")
	flags.StringSliceVar(&o.appliesTo.Contexts, "contexts", nil, "Globs on the names of Contexts (default: all)")
	flags.StringArrayVar(&o.objects, "object", nil,
		"Hold only these objects, as Kind.group or Kind.group/GLOB; may be repeated")
	flags.BoolVar(&o.clusterWide, "cluster-wide", false,
		"Create a ClusterReconcileWindow, which no tenant can get past")
	flags.StringSliceVar(&o.appliesTo.Namespaces, "namespaces", nil,
		"With --cluster-wide, globs on the names of namespaces (default: all)")
	flags.StringVar(&o.namespaceSelector, "namespace-selector", "", "With --cluster-wide, the labels of namespaces")
	flags.StringSliceVar(&o.appliesTo.Clusters, "clusters", nil,
		"With --cluster-wide, globs on the operator's --cluster-name")
	o.addYesFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("for", "end")
	cmd.MarkFlagsMutuallyExclusive("for", "schedule")
	o.addFlags(cmd)
	return cmd
}

func (o *addWindowOptions) run(ctx context.Context, s *session, name string) error {
	if err := s.refuseNamespace("a --cluster-wide window", "use --namespaces"); err != nil && o.clusterWide {
		return err
	}
	spec, err := o.spec(s.now())
	if err != nil {
		return err
	}
	if err := s.connect(); err != nil {
		return err
	}
	object, description, err := o.editor(s).AddWindow(ctx, s.windowKey(name, o.clusterWide), spec, s.now())
	if err != nil {
		return err
	}
	state := "inactive"
	if description.Active {
		state = "active"
	}
	if !description.NextChange.IsZero() {
		state += " until " + stamp(description.NextChange)
	}
	return o.finish(ctx, s, object, "created, "+state)
}

func (o *addWindowOptions) spec(now time.Time) (spec v1alpha1.ReconcileWindowSpec, err error) {
	w := o.window
	if w.Start == "now" || w.Start == "" && o.length != 0 {
		w.Start = stamp(now)
	}
	// An unreadable start is reported with the rest of the window.
	if start, err := time.Parse(time.RFC3339, strings.ToUpper(w.Start)); err == nil && o.length != 0 {
		w.End = stamp(o.length.after(start))
	}
	spec = v1alpha1.ReconcileWindowSpec{Windows: []v1alpha1.Window{w}, AppliesTo: &o.appliesTo}

	if !o.clusterWide && (o.namespaceSelector != "" || len(o.appliesTo.Namespaces)+len(o.appliesTo.Clusters) > 0) {
		return spec, errors.New("--namespaces, --namespace-selector and --clusters need --cluster-wide")
	}
	if o.namespaceSelector != "" {
		spec.AppliesTo.NamespaceSelector, err = metav1.ParseToLabelSelector(o.namespaceSelector)
		if err != nil {
			return spec, fmt.Errorf("--namespace-selector takes =, in, notin and the presence of a label: %w", err)
		}
	}
	for _, text := range o.objects {
		kind, glob, named := strings.Cut(text, "/")
		groupKind := schema.ParseGroupKind(kind)
		if groupKind.Kind == "" || named && glob == "" {
			return spec, fmt.Errorf("--object %q is unreadable: write it as Widget.example.stagger.dev/db-*", text)
		}
		selector := v1alpha1.ObjectSelector{Group: groupKind.Group, Kind: groupKind.Kind}
		if named {
			selector.Names = []string{glob}
		}
		spec.Objects = append(spec.Objects, selector)
	}
	return spec, nil
}

func (s *session) windowKey(name string, clusterWide bool) client.ObjectKey {
	if clusterWide {
		return client.ObjectKey{Name: name}
	}
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}
