package gate_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

func TestOnlyTheOldestWindowsOfANamespaceAreRead(t *testing.T) {
	idle := func(count int) (list string) {
		for i := range count {
			list += fmt.Sprintf(`{metadata: {name: idle%02d, creationTimestamp: "$T02:00:00Z"}}, `, i)
		}
		return list
	}
	deny := func(created string) string {
		return `{metadata: {name: lunch, creationTimestamp: "$T` + created +
			`:00:00Z"}, spec: {appliesTo: {}, windows: [$LUNCH]}}`
	}
	for _, c := range []struct{ name, scenario, want, says string }{
		{"at the limit", "windows: [" + idle(63) + deny("03") + "]", "stop:WindowClosed next:13:00", ""},
		{
			"a new one past it",
			"windows: [" + idle(64) + deny("03") + "]",
			"problem:TooManyWindows",
			"lunch has no effect",
		},
		{
			"an old one goes on working",
			"windows: [" + idle(64) + deny("01") + "]",
			"stop:WindowClosed problem:TooManyWindows next:13:00",
			"idle63 has no effect",
		},
		{
			"and so does an old allow",
			"windows: [" + idle(64) + "{spec: {appliesTo: {}, windows: [$NIGHTS]}}]",
			"stop:WindowClosed problem:TooManyWindows next:22:00",
			"",
		},
		{
			"a reference to one that is not read",
			"context: {spec: {windowRefs: [{name: lunch}]}}, windows: [" + idle(64) + deny("03") + "]",
			"broken:TooManyWindows problem:TooManyWindows",
			"",
		},
		{
			"the admin's still stops",
			"cluster: [" + deny("03") + "], windows: [" + idle(65) + "]",
			"stop:WindowClosed! problem:TooManyWindows next:13:00",
			"",
		},
		{
			"the admin's mistake comes first",
			"cluster: [{spec: {appliesTo: {}, windows: [$BAD]}}], windows: [" + idle(65) + "]",
			"broken:InvalidWindow! problem:TooManyWindows",
			"",
		},
		{"a tenant who may not schedule", "class: {spec: {tenantMay: []}}, windows: [" + idle(65) + "]", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, texts := summary(gate.Evaluate(input(t, c.scenario), now))
			if got != c.want || !strings.Contains(texts, c.says) {
				t.Errorf("got %q, want %q with %q in:\n%s", got, c.want, c.says, texts)
			}
		})
	}
}

func TestOldestDoesNotDependOnTheOrder(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sorted := make([]*v1alpha1.ReconcileWindow, random.IntN(20))
		for i := range sorted {
			created := metav1.NewTime(now.Add(time.Duration(i/3) * time.Second))
			sorted[i] = &v1alpha1.ReconcileWindow{
				ObjectMeta: metav1.ObjectMeta{
					Namespace:         "a",
					Name:              fmt.Sprintf("w%d-%d", i%3, i),
					CreationTimestamp: created,
				},
			}
		}
		shuffled := append(slices.Clone(sorted),
			&v1alpha1.ReconcileWindow{ObjectMeta: metav1.ObjectMeta{Namespace: "other"}})
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		count := 1 + random.IntN(20)
		if got := gate.Oldest(shuffled, "a", count); !slices.Equal(got, sorted[:min(count, len(sorted))]) {
			t.Fatalf("seed %d: the oldest %d of %d are %v", seed, count, len(sorted), got)
		}
	}
}

func TestStatusStaysSmallWhateverTheWindowsSelect(t *testing.T) {
	names := strings.Repeat(strings.Repeat("n", 250)+",", 32)
	selecting := "{spec: {appliesTo: {}, windows: [" + strings.Repeat("$LUNCH,", 32) + "], objects: [" +
		strings.Repeat("{kind: Widget, names: ["+names+"]},", 4) + "]}},"
	v := gate.Evaluate(input(t,
		"cluster: [{spec: {appliesTo: {}, windows: [$EVENING]}}], windows: ["+selecting+selecting+"]"), now)
	listed, err := json.Marshal(v.Windows)
	if err != nil || len(listed) > 200<<10 || len(v.Windows) < 2 || !v.Windows[0].Imposed {
		t.Fatalf("%d windows in %d bytes: %v", len(v.Windows), len(listed), err)
	}
	note := fmt.Sprintf("65 windows apply; status lists the first %d", len(v.Windows))
	if !slices.Contains(v.Notes, note) {
		t.Errorf("the notes are %q", v.Notes)
	}
	if int(v.UnlistedWindows) != 65-len(v.Windows) {
		t.Errorf("%d windows are listed, and %d are not", len(v.Windows), v.UnlistedWindows)
	}
}
