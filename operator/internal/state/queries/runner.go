// Package queries runs the Prometheus queries of rollout checks. They run in goroutines of their
// own, so a server that hangs holds up no worker that stops controllers.
package queries

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Runner is safe for concurrent use.
type Runner struct {
	// Secrets reads from Namespace, which is the operator's own.
	Secrets   client.Reader
	Namespace string
	// Clock dates the samples.
	Clock clock.PassiveClock
	// Wake asks for a pass over a Context. It must not block.
	Wake func(inventory.Owner)

	mu      sync.Mutex
	jobs    map[inventory.Owner]*running
	servers map[checks.Endpoint]*server
}

type running struct {
	answers checks.Answers
	stop    context.CancelFunc
}

// Read gives what a Context's job has found so far, and starts it if it is new. The job wakes the
// Context after each round, and runs until it is replaced or released, or lifetime ends.
func (r *Runner) Read(lifetime context.Context, owner inventory.Owner, job checks.Job) *checks.Answers {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.jobs[owner]; known != nil && known.answers.Job.Equal(job) {
		return &checks.Answers{Job: job, Samples: maps.Clone(known.answers.Samples)}
	}
	r.release(owner)
	if r.jobs == nil {
		r.jobs, r.servers = map[inventory.Owner]*running{}, map[checks.Endpoint]*server{}
	}
	if r.servers[job.Endpoint] == nil {
		r.servers[job.Endpoint] = newServer(job.Endpoint, r.Secrets, r.Namespace)
	}
	r.servers[job.Endpoint].users++
	ctx, cancel := context.WithCancel(lifetime)
	r.jobs[owner] = &running{answers: checks.Answers{Job: job, Samples: map[string][]checks.Sample{}}, stop: cancel}
	go r.run(ctx, owner, r.servers[job.Endpoint], r.jobs[owner].answers)
	return &checks.Answers{Job: job}
}

// Release ends a Context's job, if it has one.
func (r *Runner) Release(owner inventory.Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release(owner)
}

func (r *Runner) release(owner inventory.Owner) {
	job := r.jobs[owner]
	if job == nil {
		return
	}
	job.stop()
	delete(r.jobs, owner)
	endpoint := job.answers.Job.Endpoint
	r.servers[endpoint].users--
	if r.servers[endpoint].users == 0 {
		delete(r.servers, endpoint)
	}
}

// run waits one interval before the first round too, since a pod that has only just become ready
// has not been scraped, and the answer would be about the revision before it.
func (r *Runner) run(ctx context.Context, owner inventory.Owner, prometheus *server, answers checks.Answers) {
	queries := slices.Compact(slices.Sorted(slices.Values(answers.Job.Queries)))
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(answers.Job.Interval):
		}
		var round sync.WaitGroup
		for _, query := range queries {
			round.Go(func() {
				sample := checks.Sample{At: r.Clock.Now()}
				sample.Value, sample.Problem = prometheus.ask(ctx, query, answers.Job.Headers)
				r.mu.Lock()
				defer r.mu.Unlock()
				earlier := answers.Samples[query]
				answers.Samples[query] = slices.Concat(earlier[max(0, len(earlier)-checks.InARow+1):],
					[]checks.Sample{sample})
			})
		}
		round.Wait()
		r.Wake(owner)
	}
}
