package checks

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

var oneToTwo = v1alpha1.PrometheusCheck{Queries: []v1alpha1.Query{
	{Name: "load", Query: "load{${NAMESPACE}}", Min: new(intstr.FromInt32(1)), Max: new(intstr.FromString("2.0"))},
}}

// noData stands for a sample that has a problem.
const noData = -1

// answered gives samples of which the last was asked for at a minute of the soak.
func answered(last int, values ...float64) Answers {
	var samples []Sample
	for i, value := range values {
		samples = append(samples, Sample{At: minute(last + 1 - len(values) + i), Value: value})
		if value == noData {
			samples[i].Problem = "no data"
		}
	}
	return Answers{
		Job:     JobFor(oneToTwo, policy.QueryScope{Namespace: "a"}, minute(0)),
		Samples: map[string][]Sample{"load{a}": samples},
	}
}

func TestAJobsHeadersAreFilledInAndANewValueMakesANewJob(t *testing.T) {
	jobWith := func(value string) Job {
		check := v1alpha1.PrometheusCheck{Headers: map[string]string{"X-Scope-OrgID": value}}
		return JobFor(check, policy.QueryScope{Namespace: "a"}, minute(0))
	}
	job := jobWith("org-${NAMESPACE}")
	if !job.Equal(jobWith("org-a")) || job.Equal(jobWith("org-b")) || job.Headers["X-Scope-OrgID"] != "org-a" {
		t.Errorf("got the headers %v", job.Headers)
	}
}

func TestHowAQueryStands(t *testing.T) {
	for name, tc := range map[string]struct {
		answers Answers
		now     int
		state   v1alpha1.CheckState
		words   string
	}{
		"no result":     {answered(0), 0, v1alpha1.CheckWaiting, "no result yet"},
		"on each bound": {answered(5, 1, 2), 5, v1alpha1.CheckPassing, "its value is 2"},
		"once outside": {
			answered(5, 1, 3), 5, v1alpha1.CheckWaiting, "3, above the maximum of 2; one more",
		},
		"back inside": {answered(5, 3, 1), 5, v1alpha1.CheckPassing, "its value is 1"},
		"twice outside": {
			answered(5, math.Inf(1), 0.5), 5, v1alpha1.CheckFailed, "0.5, below the minimum of 1",
		},
		"outside after no data": {answered(5, noData, 3), 5, v1alpha1.CheckWaiting, "one more"},
		"no data":               {answered(5, 1, noData), 5, v1alpha1.CheckInconclusive, "no data"},
		"a result before the end": {
			answered(9, 1, 1), 10, v1alpha1.CheckWaiting, "the soak ends with its next result",
		},
		"a result at the soak's end": {answered(10, 1, 1), 10, v1alpha1.CheckPassing, "its value is 1"},
	} {
		expect(t, name, Queries(oneToTwo, tc.answers, tenMinutes, minute(tc.now))[0], tc.state, tc.words)
	}
}

func TestRandomSamplesFailAndCureOnlyTwiceInARow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	value := func() float64 { return []float64{noData, 3 * random.Float64(), 3 * random.Float64()}[random.IntN(3)] }
	within := func(value float64) bool { return value >= 1 && value <= 2 }
	outside := func(value float64) bool { return value != noData && !within(value) }
	for range 1000 {
		first, second, at := value(), value(), random.IntN(15)
		answers := answered(at, first, second)
		got := Queries(oneToTwo, answers, tenMinutes, minute(at))[0]
		fails := outside(first) && outside(second)
		if (got.State == v1alpha1.CheckFailed) != fails || (got.Cure != nil) != fails ||
			(got.State == v1alpha1.CheckPassing) != within(second) {
			t.Fatalf("%g and %g give %+v", first, second, got)
		}
		if QueryCured(record.Cure{Query: "load"}, oneToTwo, answers) != (within(first) && within(second)) ||
			QueryCured(record.Cure{Query: "removed"}, oneToTwo, answers) {
			t.Fatalf("%g and %g give the wrong cure", first, second)
		}
	}
}

func TestAQueryThatRunsSeldomHasTimeToShowACure(t *testing.T) {
	class := &v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{Rollout: &v1alpha1.Rollout{
		ProgressDeadline: "10m", Checks: &v1alpha1.Checks{Prometheus: &v1alpha1.PrometheusCheck{Interval: "15m"}},
	}}}
	query, objects := TimeToCure(record.Cure{Query: "load"}, class), TimeToCure(record.Cure{}, class)
	if query != 40*time.Minute || objects != 10*time.Minute {
		t.Errorf("a query gets %s, and objects get %s", query, objects)
	}
}
