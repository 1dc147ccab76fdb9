package plan

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
)

func TestTheArchitecturePageShowsTheTableOfSteps(t *testing.T) {
	var table strings.Builder
	row := func(first string, cell func(situation.Mode) string) {
		table.WriteString("| " + first + " |")
		for _, mode := range always {
			table.WriteString(strings.TrimRight(" "+cell(mode), " ") + " |")
		}
		table.WriteString("\n")
	}
	row("Step", func(mode situation.Mode) string { return string(mode) })
	table.WriteString("|---|" + strings.Repeat(":-:|", len(always)) + "\n")
	for _, step := range steps {
		name := fmt.Sprintf("`%s`", step.name)
		if step.flags&deferrable != 0 {
			name += " (deferrable)"
		}
		row(name, func(mode situation.Mode) string {
			if slices.Contains(step.modes, mode) {
				return "●"
			}
			return ""
		})
	}
	page, err := os.ReadFile("../../../../docs/dev/architecture.md")
	if err != nil || !strings.Contains(strings.ReplaceAll(string(page), "\r\n", "\n"), table.String()+"\n") {
		t.Errorf("%v: the page lacks this table:\n%s", err, table.String())
	}
}
