package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/operator/internal/ui/windowfile"
	"github.com/stagger-operator/stagger/pkg/window"
)

const changesShown = 6

type checkOptions struct {
	file, at, output, blocks, clusterName string
}

// checked is the structured output. Object is set only where the file holds several.
type checked struct {
	Object string     `json:"object,omitempty"`
	Open   bool       `json:"open"`
	Next   *time.Time `json:"next"`
}

func newWindowsCheckCommand(s *session) *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check -f FILE",
		Short: "Check the windows in a file and show their coming changes, without a cluster",
		Long: `Check each Context, ReconcileWindow and ClusterReconcileWindow in a file, and show whether it is
open and when that changes. A Context also gets the file's window objects that reach it. Pauses are
not considered. The exit code is 1 if a window is invalid; a legal trap only gives a warning.`,
		Example: `  kubectl stagger windows check -f freeze.yaml --at 2027-12-24T12:00:00Z -o json`,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return o.run(s) },
	}
	cmd.Flags().StringVarP(&o.file, "filename", "f", "", "The YAML or JSON file; - is standard input")
	cmd.Flags().StringVar(&o.at, "at", "", "The time to judge, in RFC 3339 (default: now)")
	cmd.Flags().StringVar(&o.clusterName, "cluster-name", "",
		"The operator's --cluster-name, for windows that name clusters (default: none)")
	addChoiceFlag(cmd, &o.blocks, "blocks", "", "Which windows to show (default: both, but Running with -o)",
		window.Running, window.Upgrades)
	addOutputFlag(cmd, &o.output)
	_ = cmd.MarkFlagRequired("filename")
	return cmd
}

func (o *checkOptions) run(s *session) (err error) {
	at := s.now()
	if o.at != "" {
		at, err = time.Parse(time.RFC3339, strings.ToUpper(o.at))
		if err != nil {
			return fmt.Errorf("--at %q is not a time: write it with an offset, as 2027-01-08T17:00:00Z", o.at)
		}
	}
	file, err := o.read(s)
	if err != nil {
		return err
	}
	file.ClusterName = o.clusterName
	warnings, err := file.Vet(at)
	s.warnOfEach(warnings)
	if err != nil {
		return err
	}
	for i, object := range file.Objects {
		in, _ := file.Input(object)
		if isStructured(o.output) {
			if i > 0 && o.output == formatYAML {
				s.say("---")
			}
			if err := o.writeResult(s, in, at, object.Name, len(file.Objects) > 1); err != nil {
				return err
			}
			continue
		}
		for _, blocks := range []string{window.Running, window.Upgrades} {
			sets := gate.Sets(in, blocks, at)
			if blocks == cmp.Or(o.blocks, window.Running) || o.blocks == "" && hasWindows(sets) {
				s.writeTimeline(object.Name, blocks, at, explain.Coming(at, changesShown, sets...))
			}
		}
	}
	return nil
}

func (o *checkOptions) read(s *session) (*windowfile.File, error) {
	stream, name := s.In, "standard input"
	if o.file != "-" {
		opened, err := os.Open(o.file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		stream, name = opened, o.file
	}
	file, err := windowfile.Read(stream, cmp.Or(*s.config.Namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

func hasWindows(sets []window.Set) bool {
	return slices.ContainsFunc(sets, func(set window.Set) bool { return len(set) > 0 })
}

func (o *checkOptions) writeResult(s *session, in gate.Input, at time.Time, name string, named bool) error {
	if o.blocks == "" && hasWindows(gate.Sets(in, window.Upgrades, at)) {
		s.warn("%s: this leaves out the windows that block Upgrades; see them with --blocks Upgrades", name)
	}
	timeline := explain.Coming(at, 1, gate.Sets(in, cmp.Or(o.blocks, window.Running), at)...)
	result := checked{Open: timeline.Open}
	if named {
		result.Object = name
	}
	if len(timeline.Changes) > 0 {
		result.Next = &timeline.Changes[0]
	} else if !timeline.SearchedTo.IsZero() {
		s.warn("%s: no change comes before %s, where the search ended", name, stamp(timeline.SearchedTo))
	}
	if o.output == formatYAML {
		return writeStructured(s.Out, o.output, result)
	}
	line, err := json.Marshal(result)
	s.say("%s", line)
	return err
}

func (s *session) writeTimeline(name, blocks string, at time.Time, timeline explain.Timeline) {
	state := map[bool]string{true: "open", false: "closed"}
	shade := map[bool]colour{true: green, false: yellow}
	open := timeline.Open
	s.sayIn(s.Out, shade[open], "%s is %s for %s at %s", name, state[open], strings.ToLower(blocks),
		at.Format(time.RFC3339))
	for _, change := range timeline.Changes {
		open = !open
		local := change.In(at.Location())
		s.say("  %-6s from %s %s (in %s)", state[open], local.Format("Mon"), local.Format(time.RFC3339),
			duration.HumanDuration(change.Sub(at)))
	}
	switch {
	case len(timeline.Changes) == changesShown:
	case timeline.SearchedTo.IsZero():
		s.say("  it stays %s", state[open])
	default:
		s.say("  it stays %s at least until %s, where the search ended", state[open], stamp(timeline.SearchedTo))
	}
}
