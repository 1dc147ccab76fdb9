package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
)

func TestOnlyAPersonIsAskedAndOnlyOnce(t *testing.T) {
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
		for range 2 {
			err := o.editor(&session{IOStreams: streams, interactive: c.interactive}).
				Confirm(edit.Preview{Warnings: strings.Fields(c.warning)})
			if (err == nil) != c.made {
				t.Errorf("%+v: got %v", c, err)
			}
		}
		if got := strings.Count(told.String(), "stalls\nGo ahead"); got != c.questions {
			t.Errorf("%+v: it said %q", c, told)
		}
	}
}
