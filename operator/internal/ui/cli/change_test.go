package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
)

func TestOnlyAPersonIsAskedAndOnceForAllEdits(t *testing.T) {
	for _, c := range []struct {
		flag, warning, typed string
		interactive, made    bool
		questions            int
	}{
		{warning: "stalls", typed: "Y\n", interactive: true, made: true, questions: 1},
		{warning: "stalls", typed: "\ny\n", interactive: true, questions: 1},
		{warning: "stalls", interactive: true, questions: 1},
		{warning: "stalls", interactive: true, flag: "--yes", made: true},
		{warning: "stalls", interactive: true, flag: "--dry-run", made: true},
		{warning: "stalls", made: true},
		{interactive: true, made: true},
	} {
		streams, in, _, told := genericiooptions.NewTestIOStreams()
		in.WriteString(c.typed)
		var o change
		cmd := &cobra.Command{}
		o.addFlags(cmd)
		o.addYesFlag(cmd)
		if err := cmd.ParseFlags(strings.Fields(c.flag)); err != nil {
			t.Fatal(err)
		}
		// Only the second of the three Contexts has the warning.
		s := &session{IOStreams: streams, interactive: c.interactive}
		targets := make([]client.Object, 3)
		for i := range targets {
			targets[i] = &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Name: []string{"", c.warning, ""}[i]}}
		}
		made := 0
		_ = o.each(t.Context(), s, &scope{}, targets, "pinned", func(target client.Object) error {
			if o.editor(s).Confirm(edit.Preview{Warnings: strings.Fields(target.GetName())}) == nil {
				made++
			}
			return errors.New("there is no cluster to write to")
		})
		if made != map[bool]int{true: len(targets)}[c.made] {
			t.Errorf("%+v: %d edits went ahead", c, made)
		}
		if got := strings.Count(told.String(), "stalls\nGo ahead"); got != c.questions {
			t.Errorf("%+v: it said %q", c, told)
		}
	}
}
