// Package events_test publishes to a real API server.
package events_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/events"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/operator/internal/state/metrics"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

var world *scenario.World

func TestMain(m *testing.M) { os.Exit(scenario.MainWithoutOperator(m, &world)) }

func setUp(t *testing.T, name string) (*scenario.Case, state.Events) {
	t.Parallel()
	c := world.Case(t, name)
	writer := events.NewWriter(c.Client)
	go writer.Start(t.Context()) //nolint:errcheck // It never fails.
	return c, state.NewEvents(writer, &metrics.Collector{})
}

// awaitCounts waits until a namespace's Events have these messages, each seen so many times.
func awaitCounts(c *scenario.Case, namespace string, want map[string]int32) {
	c.T.Helper()
	c.Eventually(func() error {
		var list eventsv1.EventList
		c.Must(c.Client.List(c.T.Context(), &list, client.InNamespace(namespace)))
		got := map[string]int32{}
		for _, event := range list.Items {
			got[event.Note] = 1
			if event.Series != nil {
				got[event.Note] = event.Series.Count
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) || len(list.Items) != len(want) {
			return fmt.Errorf("%d Events say %v, want %v", len(list.Items), got, want)
		}
		return nil
	})
}

func TestOnlyEventsWithTheSameMessageAreMerged(t *testing.T) {
	c, publisher := setUp(t, "merged")
	about := c.ContextIn(c.Tenant("a", ""))
	swap := func(message string) {
		publisher.Publish(t.Context(), about, &action.Event{Reason: action.EventSwapping, Message: message})
	}
	swap("to 1.1.0")
	swap("to 1.2.0")
	awaitCounts(c, about.Namespace, map[string]int32{"to 1.1.0": 1, "to 1.2.0": 1})
	swap("to 1.2.0")
	awaitCounts(c, about.Namespace, map[string]int32{"to 1.1.0": 1, "to 1.2.0": 2})
}

func TestAFloodIsBoundedAndCrowdsOutNothingElse(t *testing.T) {
	c, publisher := setUp(t, "flood")
	noisy, quiet := c.ContextIn(c.Tenant("a", "")), c.ContextIn(c.Tenant("b", ""))
	want := map[string]int32{"rolled back": 1}
	for i := range 500 {
		message := fmt.Sprint("repair ", i)
		publisher.Publish(t.Context(), noisy, &action.Event{Reason: action.EventRepaired, Message: message})
		if i < 50 {
			want[message] = 1
		}
	}
	publisher.Publish(t.Context(), noisy, &action.Event{Reason: action.EventRolledBack, Message: "rolled back"})
	publisher.Publish(t.Context(), quiet, &action.Event{Reason: action.EventRepaired, Message: "repair"})
	awaitCounts(c, quiet.Namespace, map[string]int32{"repair": 1})
	awaitCounts(c, noisy.Namespace, want)
}

func TestARefusedEventIsLogged(t *testing.T) {
	t.Parallel()
	c := world.Case(t, "refused")
	logged := make(chan string, 1)
	logger := funcr.New(func(_, line string) { logged <- line }, funcr.Options{})
	writer := events.NewWriter(c.Client)
	go writer.Start(logr.NewContext(t.Context(), logger)) //nolint:errcheck // It never fails.
	c.Must(writer.Add(c.ContextIn("no-such-namespace"), events.Event{Type: "Normal", Reason: "Swapping"}))
	c.Eventually(func() error {
		if len(logged) == 0 {
			return errors.New("nothing is logged")
		}
		return nil
	})
	if line := <-logged; !strings.Contains(line, "Swapping") || !strings.Contains(line, "not found") {
		t.Errorf("the log says %s", line)
	}
}
