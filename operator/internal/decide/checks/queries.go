package checks

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const (
	defaultInterval = time.Minute
	// InARow is how many results outside its bounds fail a query, and how many within them show
	// that a rollback has cured it.
	InARow = 2
)

// Endpoint is a Prometheus server, and the name of the Secret to reach it with, which may be empty.
type Endpoint struct{ URL, Secret string }

// Job is the queries to run for one Context, again and again.
type Job struct {
	Endpoint
	Interval time.Duration
	// Queries and Headers have their placeholders filled in.
	Queries []string
	Headers map[string]string
	// Since tells the job from the same one for an earlier start, whose results no longer count.
	Since time.Time
}

// JobFor gives the job for a revision that has been ready since the given time.
func JobFor(check v1alpha1.PrometheusCheck, scope policy.QueryScope, since time.Time) Job {
	job := Job{
		Endpoint: Endpoint{URL: check.URL},
		Interval: interval(check),
		Since:    since,
		Headers:  map[string]string{},
	}
	if check.SecretRef != nil {
		job.Secret = check.SecretRef.Name
	}
	for _, query := range check.Queries {
		job.Queries = append(job.Queries, scope.Expand(query.Query))
	}
	for name, value := range check.Headers {
		job.Headers[name] = scope.Expand(value)
	}
	return job
}

func interval(check v1alpha1.PrometheusCheck) time.Duration {
	return max(time.Second, policy.DurationOr(check.Interval, defaultInterval))
}

// Equal reports whether the results of one job hold for the other.
func (j Job) Equal(other Job) bool {
	return j.Endpoint == other.Endpoint && j.Interval == other.Interval && j.Since.Equal(other.Since) &&
		slices.Equal(j.Queries, other.Queries) && maps.Equal(j.Headers, other.Headers)
}

// Sample is one answer to a query: a value, or why there is none.
type Sample struct {
	// At is when the query was asked.
	At      time.Time
	Value   float64
	Problem string
}

// Answers are the latest samples of a job's queries, at most InARow of each, the newest last.
type Answers struct {
	Job     Job
	Samples map[string][]Sample
}

// judgeSamples counts the samples within and outside the bounds, and describes the last.
func judgeSamples(query v1alpha1.Query, samples []Sample) (within, outside int, last string) {
	lowest, highest, err := policy.Bounds(query)
	for _, sample := range samples {
		switch value := fmt.Sprintf("its value is %.6g", sample.Value); {
		case err != nil:
			last = err.Error()
		case sample.Problem != "":
			last = sample.Problem
		case sample.Value < lowest:
			outside, last = outside+1, fmt.Sprintf("%s, below the minimum of %g", value, lowest)
		case sample.Value > highest:
			outside, last = outside+1, fmt.Sprintf("%s, above the maximum of %g", value, highest)
		default:
			within, last = within+1, value
		}
	}
	return within, outside, last
}

// Queries judges each query of a job during a soak. A query passes only on a result that was asked
// for at the soak's end or later, so that no part of the soak goes unseen.
func Queries(check v1alpha1.PrometheusCheck, answers Answers, soak Soak, now time.Time) (results Results) {
	for i, query := range check.Queries {
		r := result("query/"+query.Name, v1alpha1.CheckWaiting, "it has no result yet")
		samples := answers.Samples[answers.Job.Queries[i]]
		if len(samples) > 0 {
			_, breaches, _ := judgeSamples(query, samples)
			within, outside, message := judgeSamples(query, samples[len(samples)-1:])
			r.Message = message
			switch {
			case breaches >= InARow:
				r.State, r.Cure = v1alpha1.CheckFailed, &record.Cure{Query: query.Name}
			case outside > 0:
				r.Message += "; one more such result fails it"
			case within == 0:
				r.State = v1alpha1.CheckInconclusive
			case now.Before(soak.End) || !samples[len(samples)-1].At.Before(soak.End):
				r.State = v1alpha1.CheckPassing
			default:
				r.Message += "; the soak ends with its next result"
			}
		}
		results = append(results, r)
	}
	return results
}

// QueryCured reports whether the query that failed is within its bounds again.
func QueryCured(cure record.Cure, check v1alpha1.PrometheusCheck, answers Answers) bool {
	i := slices.IndexFunc(check.Queries, func(query v1alpha1.Query) bool { return query.Name == cure.Query })
	if i < 0 {
		return false
	}
	within, _, _ := judgeSamples(check.Queries[i], answers.Samples[answers.Job.Queries[i]])
	return within >= InARow
}
