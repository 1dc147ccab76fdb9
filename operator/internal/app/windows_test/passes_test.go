package windows_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"github.com/stagger-operator/stagger/operator/internal/app"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// passLog keeps the line with which controller-runtime begins each pass over a Context.
type passLog struct {
	mu    sync.Mutex
	lines []string
}

var passes passLog

func (p *passLog) logger() logr.Logger {
	return funcr.New(func(_, line string) {
		if strings.Contains(line, `"msg"="Reconciling"`) && strings.Contains(line, `"controller"="context"`) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.lines = append(p.lines, line)
		}
	}, funcr.Options{Verbosity: 5})
}

func (p *passLog) count(namespace string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(p.lines), func(line string) bool {
		return !strings.Contains(line, fmt.Sprintf(`"namespace"=%q`, namespace))
	}))
}

func TestNothingThatATenantDoesCausesAPassOverAnother(t *testing.T) {
	// With one worker, a pass that was queued is over once a later one is.
	c, _ := alone(t, "apart", at("2027-01-08T12:00:00Z"), app.Options{Workers: 1})
	c.Release("1.0.0", "1.1.0", "1.2.0")
	c.SetClass("")
	own, keeper := c.Tenant("own", ""), c.Tenant("keeper", "")
	c.Await(own, Runs("1.2.0"))
	c.Await(keeper, Runs("1.2.0"))
	c.AwaitClass(Ready, UpToDate)
	// It has no pod, whose late events would look like the tenant's doing.
	other := c.Tenant("other", "paused: true")
	c.Await(other, Paused)
	c.Sync(own)
	before := passes.count(other)

	for _, step := range []struct {
		spec string
		want Want
	}{
		{"version: 1.0.0", Runs("1.0.0")},
		{"version: 1.1.0", Runs("1.1.0")},
		{"version: 0.1.0", Stalled("")},
		{"paused: true", Paused},
		{"windowRefs: [{name: missing}]", Stalled("")},
		{"", Runs("1.2.0")},
	} {
		c.SetContext(own, step.spec)
		c.Await(own, step.want)
	}
	c.Delete(c.ContextIn(own))
	c.AwaitGone(c.ContextIn(own))
	c.Sync(keeper)
	if after := passes.count(other); before == 0 || after != before {
		t.Errorf("the other Context had %d passes before, and %d after", before, after)
	}
}
