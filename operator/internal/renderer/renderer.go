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

// DefaultLimits are stated in docs/charts.md.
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
	Signer  signature.Signer
	Output  *render.Output
	Refusal string
	// Problems are the parts of Refusal.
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
// error is about this machine, and may pass.
func (r Renderer) Render(ctx context.Context, job render.Job) (*render.Output, error) {
	answer, err := r.run(ctx, request{Job: job})
	if err != nil {
		return nil, err
	}
	if answer.Output == nil {
		return nil, answer.obstacle()
	}
	return answer.Output, nil
}

func (r Renderer) run(ctx context.Context, asked request) (*response, error) {
	program, err := r.program()
	if err != nil {
		return nil, err
	}
	limits := cmp.Or(r.Limits, DefaultLimits)
	asked.Limits = limits
	input, err := json.Marshal(asked)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, patience*limits.CPU)
	defer cancel()
	var stdout bytes.Buffer
	var stderr firstBytes
	child := exec.CommandContext(limited, program) //nolint:gosec // It is our own program.
	// The child gets none of our variables. Without PATH, kustomize cannot run git.
	child.Env, child.Stdin, child.Stdout, child.Stderr = []string{childVariable + "=1"},
		bytes.NewReader(input), &stdout, &stderr
	err = child.Run()

	switch code := child.ProcessState.ExitCode(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case code == exitTooSlow || limited.Err() != nil:
		return nil, conditions.Stall(v1alpha1.ReasonRenderTimedOut, fmt.Sprintf(
			"rendering did not end within %s of processor time; look for a template that loops", limits.CPU))
	case code == exitTooLarge || stderr.saysOutOfMemory():
		return nil, refuse(
			"rendering needs more than %d MiB of memory; look for a template or a value that grows without end",
			limits.Memory>>20)
	case bytes.Contains(stderr, []byte("\ngoroutine ")):
		first, _, _ := bytes.Cut(stderr, []byte("\n"))
		return nil, refuse("rendering crashed: %.200s", first)
	case err != nil:
		return nil, fmt.Errorf("running %s: %w", filepath.Base(program), err)
	}
	var answer response
	if err := json.Unmarshal(stdout.Bytes(), &answer); err != nil {
		return nil, fmt.Errorf("reading the answer of %s: %w", filepath.Base(program), err)
	}
	return &answer, nil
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

// InvalidPackage turns what is wrong with a chart into a refusal of bounded length.
func InvalidPackage(err error) *conditions.Obstacle {
	message := err.Error()
	if len(message) > maxMessageBytes {
		message = string(bytes.ToValidUTF8([]byte(message[:maxMessageBytes]), nil)) + "..."
	}
	return &conditions.Obstacle{Reason: v1alpha1.ReasonInvalidPackage, Message: message}
}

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
