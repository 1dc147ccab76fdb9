package renderer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/source/signature"
)

// ServeIfChild carries out one job and exits, if a Renderer has started this process. Otherwise it
// returns at once.
func ServeIfChild(run func(render.Job) (*render.Output, error), verify signature.Verifier) {
	if os.Getenv(childVariable) == "" {
		return
	}
	if err := serve(run, verify); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(run func(render.Job) (*render.Output, error), verify signature.Verifier) error {
	var asked request
	if err := json.NewDecoder(os.Stdin).Decode(&asked); err != nil {
		return err
	}
	// The libraries print warnings, which may quote values and must not get into the answer.
	answerTo := os.Stdout
	os.Stdout = os.Stderr
	slog.SetDefault(slog.New(slog.DiscardHandler))
	log.SetOutput(io.Discard)
	// kustomize downloads any file that is named by a URL, and has no option against it.
	http.DefaultTransport = noNetwork{}
	enforce(asked.Limits)

	var answer response
	var err error
	if asked.Signatures != nil {
		answer.Signer, err = verify(context.Background(), *asked.Signatures)
	} else {
		answer.Output, err = run(asked.Job)
	}
	if err != nil {
		answer = problemsResponse(err)
	}
	return json.NewEncoder(answerTo).Encode(answer)
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("a base may read nothing outside its version's folder")
}

const watchInterval = 10 * time.Millisecond

// enforce ends the process when it passes a limit.
func enforce(limits Limits) {
	// Garbage must not count, so the collector works harder well before the limit.
	debug.SetMemoryLimit(int64(limits.Memory / 2)) //nolint:gosec // Half of it fits.
	limitAllocations(limits.Memory)
	go func() {
		samples := []metrics.Sample{
			{Name: "/memory/classes/total:bytes"},
			{Name: "/memory/classes/heap/released:bytes"},
		}
		for range time.Tick(watchInterval) {
			metrics.Read(samples)
			if samples[0].Value.Uint64()-samples[1].Value.Uint64() > limits.Memory {
				os.Exit(exitTooLarge)
			}
			var usage syscall.Rusage
			if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil &&
				time.Duration(usage.Utime.Nano()+usage.Stime.Nano()) > limits.CPU {
				os.Exit(exitTooSlow)
			}
		}
	}()
}
