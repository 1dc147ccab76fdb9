package policy

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func bound(text string) *intstr.IntOrString { return new(intstr.Parse(text)) }

func TestAPrometheusCheckIsValidated(t *testing.T) {
	one := bound("1")
	for name, tc := range map[string]struct {
		interval v1alpha1.Duration
		query    v1alpha1.Query
		want     string
	}{
		"every placeholder": {
			"1s", v1alpha1.Query{Query: "${NAMESPACE}${CONTROLLER_NAMESPACE}${INSTANCE}${VERSION}", Max: one}, "",
		},
		"label_replace's groups": {
			"",
			v1alpha1.Query{Query: `label_replace(up, "a", "${1}${name}$2", "b", "(?P<name>.*)")`, Min: one, Max: one},
			"",
		},
		"spaces around a number": {"", v1alpha1.Query{Max: bound(" 1e-3 ")}, ""},
		"a tenant's value": {
			"", v1alpha1.Query{Query: `up{a="${LOG_LEVEL}"}`, Max: one}, "queries[1]: a query cannot use ${LOG_LEVEL}",
		},
		"a placeholder's default": {
			"", v1alpha1.Query{Query: "${NAMESPACE:-a}", Max: one}, "queries[1]: a query cannot use ${NAMESPACE:-a}",
		},
		"a percentage":        {"", v1alpha1.Query{Max: bound("5%")}, `queries[1]: max is "5%"`},
		"a decimal comma":     {"", v1alpha1.Query{Min: bound("0,5")}, `queries[1]: min is "0,5"`},
		"NaN":                 {"", v1alpha1.Query{Max: bound("NaN")}, `queries[1]: max is "NaN"`},
		"bounds that cross":   {"", v1alpha1.Query{Min: one, Max: bound("0.5")}, "queries[1]: min is above max"},
		"an interval of zero": {"0s", v1alpha1.Query{Max: one}, "interval: it must be at least 1s"},
	} {
		err := Validate(withRollout(v1alpha1.Rollout{Checks: &v1alpha1.Checks{Prometheus: &v1alpha1.PrometheusCheck{
			Interval: tc.interval, Queries: []v1alpha1.Query{{Query: "up", Min: one}, tc.query},
		}}}))
		if (err == nil) != (tc.want == "") ||
			(err != nil && !strings.HasPrefix(err.Error(), "spec.rollout.checks.prometheus."+tc.want)) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestBoundsKeepAnyNumberAndLeaveTheOtherSideOpen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		value := random.NormFloat64() * math.Pow10(random.IntN(25)-12)
		if random.IntN(2) == 0 {
			value = math.Round(value)
		}
		written := bound(strconv.FormatFloat(value, "efg"[random.IntN(3)], -1, 64))
		lowest, highest, err := Bounds(v1alpha1.Query{Min: written})
		if err != nil || lowest != value || !math.IsInf(highest, 1) {
			t.Fatalf("min %s gives %g to %g, %v", written, lowest, highest, err)
		}
		if lowest, highest, err := Bounds(v1alpha1.Query{Max: written}); err != nil || highest != value ||
			!math.IsInf(lowest, -1) {
			t.Fatalf("max %s gives %g to %g, %v", written, lowest, highest, err)
		}
	}
}

func TestExpandFillsEachPlaceholderOnceAndNothingElse(t *testing.T) {
	scope := QueryScope{Namespace: "team", ControllerNamespace: "own", Instance: "team-x", Version: "${NAMESPACE}"}
	pieces := [][2]string{
		{"${NAMESPACE}", "team"},
		{"${CONTROLLER_NAMESPACE}", "own"},
		{"${INSTANCE}", "team-x"},
		{"${VERSION}", "${NAMESPACE}"},
		{"${1}", "${1}"},
		{"$NAMESPACE", "$NAMESPACE"},
		{`{a=~"b$"}`, `{a=~"b$"}`},
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		var query, want string
		for range random.IntN(8) {
			piece := pieces[random.IntN(len(pieces))]
			query, want = query+piece[0], want+piece[1]
		}
		if got := scope.Expand(query); got != want {
			t.Fatalf("%s gives %s, want %s", query, got, want)
		}
	}
}

func TestOnlyAnAbsentDurationGetsTheFallback(t *testing.T) {
	for text, want := range map[v1alpha1.Duration]time.Duration{"": time.Hour, "0s": 0, "2m": 2 * time.Minute} {
		if got := DurationOr(text, time.Hour); got != want {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestASoakThatNothingChecksGetsAWarning(t *testing.T) {
	off := &[]v1alpha1.CheckName{v1alpha1.CheckObjects}
	for checks, want := range map[*v1alpha1.Checks]int{
		nil:             0,
		{Disabled: off}: 1,
		{Disabled: off, Probe: &v1alpha1.ProbeCheck{}}:           0,
		{Disabled: off, Prometheus: &v1alpha1.PrometheusCheck{}}: 0,
	} {
		got := UncheckedSoaks(withRollout(v1alpha1.Rollout{Checks: checks}))
		if len(got) != want || (want > 0 && !strings.HasPrefix(got[0], "the check Objects is disabled")) {
			t.Errorf("%+v gives %q", checks, got)
		}
	}
	if got := UncheckedSoaks(&v1alpha1.ControllerClass{}); got != nil {
		t.Errorf("a class without a rollout gets %q", got)
	}
}
