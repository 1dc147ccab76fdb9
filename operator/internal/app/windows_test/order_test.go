package windows_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/app"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestStopsGoAheadOfStarts(t *testing.T) {
	const each, edge = 4, "2027-01-09T00:00:00Z"
	c, clock := alone(t, "order", at("2027-01-08T12:00:00Z"), app.Options{Workers: 1})
	c.Release("1.0.0")
	c.SetClass("")
	var stopping, starting []string
	for i := range each {
		starting = append(starting, c.Tenant(fmt.Sprint("start-", i), ""))
		stopping = append(stopping,
			c.Tenant(fmt.Sprint("stop-", i), fmt.Sprintf("windows: [{kind: deny, start: %q}]", edge)))
	}
	stops := map[string]bool{}
	for i := range each {
		c.Await(stopping[i], Runs("1.0.0"))
		stops[deploymentOf(c, stopping[i]).Name] = true
		c.Await(starting[i], Runs("1.0.0"))
		c.SetContext(starting[i], fmt.Sprintf("windows: [{kind: deny, end: %q}]", edge))
	}
	for _, namespace := range starting {
		c.Await(namespace, closed)
	}

	requests := requestsFromNow(c)
	clock.moveTo(at(edge))
	for i := range each {
		c.Await(stopping[i], closed)
		c.Await(starting[i], Runs("1.0.0"))
	}
	wantStopsFirst(t, requests(), stops)
}

func TestAWindowThatMovesStopsBeforeItStarts(t *testing.T) {
	const each = 5
	c, _ := alone(t, "moved", at("2027-01-08T12:00:00Z"), app.Options{Workers: 1})
	c.Release("1.0.0")
	c.SetClass("")
	var stopping, starting []string
	for i := range each {
		starting = append(starting, c.Tenant(fmt.Sprint(i, "-start"), ""))
		stopping = append(stopping, c.Tenant(fmt.Sprint(i, "-stop"), ""))
	}
	stops := map[string]bool{}
	for i := range each {
		c.Await(starting[i], Runs("1.0.0"))
		c.Await(stopping[i], Runs("1.0.0"))
		stops[deploymentOf(c, stopping[i]).Name] = true
	}
	closeOn := func(suffix string, namespaces []string) {
		setClusterWindow(c, c.Name, `appliesTo: {namespaces: ["CLASS-*-`+suffix+`"]}, windows: [`+always+"]")
		for _, namespace := range namespaces {
			c.Await(namespace, closed)
		}
	}
	closeOn("start", starting)

	requests := requestsFromNow(c)
	closeOn("stop", stopping)
	for _, namespace := range starting {
		c.Await(namespace, Runs("1.0.0"))
	}
	wantStopsFirst(t, requests(), stops)
}

// wantStopsFirst allows for one start, which the worker may have taken before the first stop was queued.
func wantStopsFirst(t *testing.T, requests []testcluster.Request, stops map[string]bool) {
	t.Helper()
	started := map[string]bool{}
	for _, request := range requests {
		switch {
		case request.Resource != "deployments" || !request.IsWrite() || len(stops) == 0:
		case stops[request.Name]:
			delete(stops, request.Name)
		default:
			started[request.Name] = true
		}
	}
	if len(stops) > 0 || len(started) > 1 {
		t.Errorf("%v were started before the last stop, and %v never stopped", started, stops)
	}
}

func TestStartRate(t *testing.T) {
	const total, interval = 3, 5 * time.Minute
	c, clock := alone(t, "rate", at("2027-01-08T12:00:00Z"), app.Options{StartRate: 1 / interval.Seconds()})
	c.Release("1.0.0")
	c.SetClass("")
	var namespaces []string
	for i := range total {
		namespaces = append(namespaces, c.Tenant(fmt.Sprint(i), ""))
	}
	startInTurn := func() {
		for turn := 1; turn <= total; turn++ {
			c.Eventually(func() error {
				reasons := map[string]int{}
				for _, namespace := range namespaces {
					reasons[meta.FindStatusCondition(c.Await(namespace).Status.Conditions,
						v1alpha1.ConditionReady).Reason]++
				}
				if reasons[v1alpha1.ReasonRunning] != turn || reasons[v1alpha1.ReasonWaitingForStart] != total-turn {
					return fmt.Errorf("in turn %d the Contexts are %v", turn, reasons)
				}
				return nil
			})
			clock.advance(interval)
		}
	}
	startInTurn() // first starts obey the rate too
	for _, namespace := range namespaces {
		c.Await(namespace, Runs("1.0.0"))
		c.SetContext(namespace, `windows: [{kind: deny, end: "2027-01-09T00:00:00Z"}]`)
	}
	for _, namespace := range namespaces {
		c.Await(namespace, closed)
	}

	clock.moveTo(at("2027-01-09T00:00:00Z"))
	startInTurn()
}
