// Package renderer runs each render of a chart or a kustomize base in a child process, with limits
// on its time and memory, so that a template that never ends fails its own class and nothing else.
// It checks signatures in the same way.
//
// The operator starts the program stagger-renderer, which keeps Helm, kustomize and sigstore out of
// its own memory. kubectl-stagger starts a second copy of itself.
package renderer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/source/signature"
)

// ProgramName is the file name of the operator's second program.
const ProgramName = "stagger-renderer"

// childVariable tells a program that it has been started to render.
const childVariable = "STAGGER_RENDERER"

// Limits bound one render.
type Limits struct {
	// CPU is processor time, so that a busy node does not make a good chart fail.
	CPU time.Duration
	// Memory is in bytes.
	Memory uint64
}

// DefaultLimits are stated in docs/reference.md.
var DefaultLimits = Limits{CPU: 30 * time.Second, Memory: 512 << 20}

const (
	// patience is how many times its processor time a child may take by the clock.
	patience = 10
	// maxMessageBytes keeps a refusal small enough for a status and a record.
	maxMessageBytes = 8 << 10
)

// The child reports a limit that it has reached with its exit code.
const (
	exitTooSlow = 70 + iota
	exitTooLarge
)

type request struct {
	Job render.Job
	// Signatures, if set, are to be checked in place of the Job.
	Signatures *signature.Request
	Limits     Limits
}

type response struct {
	Signer signature.Signer
	Output *render.Output
	// Problems refuse what was asked for.
	Problems []string
}

// Renderer starts the child processes.
type Renderer struct {
	// Program calls ServeIfChild. Empty: ProgramName, in the folder of this program.
	Program string
	// Limits are DefaultLimits if empty.
	Limits Limits
}

// Render gives an *conditions.Obstacle for what is wrong with the chart or its values. Any other
// error is about this machine, and may pass. The job may have one copy at most.
func (r Renderer) Render(ctx context.Context, job render.Job) (output *render.Output, err error) {
	r.RenderEach(ctx, job, func(each *render.Output, failure error) { output, err = each, failure })
	return output, err
}

// RenderEach gives what Render would for each of a job's copies, in order and as soon as it is there. The limits hold
// for each by itself. It stops after the one that has ended the child process, so it gives at least one.
func (r Renderer) RenderEach(ctx context.Context, job render.Job, each func(*render.Output, error)) {
	err := r.run(ctx, request{Job: job}, max(1, len(job.Copies)), func(answer *response) {
		if answer.Output == nil {
			each(nil, answer.obstacle())
		} else {
			each(answer.Output, nil)
		}
	})
	if err != nil {
		each(nil, err)
	}
}

// run gives an error only if there were fewer answers than expected.
func (r Renderer) run(ctx context.Context, asked request, expected int, each func(*response)) error {
	program, err := r.program()
	if err != nil {
		return err
	}
	limits := cmp.Or(r.Limits, DefaultLimits)
	asked.Limits = limits
	input, err := json.Marshal(asked)
	if err != nil {
		return err
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.AfterFunc(patience*limits.CPU, cancel)
	defer deadline.Stop()
	var stderr firstBytes
	child := exec.CommandContext(limited, program) //nolint:gosec // It is our own program.
	// The child gets none of our variables. Without PATH, kustomize cannot run git.
	child.Env, child.Stdin, child.Stderr = []string{childVariable + "=1"}, bytes.NewReader(input), &stderr
	stdout, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return fmt.Errorf("running %s: %w", filepath.Base(program), cmp.Or(ctx.Err(), err))
	}
	var unreadable error
	for answers := json.NewDecoder(stdout); expected > 0 && unreadable == nil; {
		var answer response
		unreadable = answers.Decode(&answer)
		if unreadable == nil {
			each(&answer)
			deadline.Reset(patience * limits.CPU)
			expected--
		}
	}
	_, _ = io.Copy(io.Discard, stdout) // A child that cannot write does not end.
	err = child.Wait()

	switch code := child.ProcessState.ExitCode(); {
	case expected == 0:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case code == exitTooSlow || limited.Err() != nil:
		return conditions.Stall(v1alpha1.ReasonRenderTimedOut, fmt.Sprintf(
			"rendering did not end within %s of processor time; look for a template that loops", limits.CPU))
	case code == exitTooLarge || stderr.saysOutOfMemory():
		return refuse(
			"rendering needs more than %d MiB of memory; look for a template or a value that grows without end",
			limits.Memory>>20)
	case bytes.Contains(stderr, []byte("\ngoroutine ")):
		first, _, _ := bytes.Cut(stderr, []byte("\n"))
		return refuse("rendering crashed: %.200s", first)
	case err != nil:
		return fmt.Errorf("running %s: %w", filepath.Base(program), err)
	}
	return fmt.Errorf("reading the answer of %s: %w", filepath.Base(program), unreadable)
}

func (r Renderer) program() (string, error) {
	if r.Program != "" {
		return r.Program, nil
	}
	own, err := os.Executable()
	if err != nil {
		return "", err
	}
	program := filepath.Join(filepath.Dir(own), ProgramName)
	if _, err := os.Stat(program); errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("charts are rendered and signatures are checked by the program %s, which is missing; "+
			"install it in the same folder as the operator", ProgramName)
	}
	return program, nil
}

func refuse(format string, args ...any) error { return InvalidPackage(fmt.Errorf(format, args...)) }

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), maxMessageBytes-len(*b))]...)
	return len(data), nil
}

// saysOutOfMemory recognizes the Go runtime's last words when the system refuses it memory.
func (b firstBytes) saysOutOfMemory() bool {
	return bytes.Contains(b, []byte("out of memory")) || bytes.Contains(b, []byte("cannot allocate memory")) ||
		bytes.Contains(b, []byte("stack overflow"))
}
