package chart

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// lookupCalls are the first few different calls of Helm's lookup in one execution.
type lookupCalls []string

func (c *lookupCalls) add(call string) error {
	if len(*c) <= policy.MaxNames && !slices.Contains(*c, call) {
		*c = append(*c, call)
	}
	return nil
}

// lookupsThatMatter leaves out the calls that only notes and tests make. It runs the chart again
// without those, because a template that is installed may make the very same call.
func (h *helm) lookupsThatMatter(calls lookupCalls, run execution, notInstalled map[string]bool) []problem {
	if len(calls) == 0 {
		return nil
	}
	reduced := execution{namespace: run.namespace, values: run.values, skipped: notInstalled}
	var remaining lookupCalls
	if _, _, err := h.execute(reduced, remaining.add); err != nil {
		return h.locate(calls, run) // Another template needs one of them, so all calls count.
	}
	return h.locate(remaining, reduced)
}

var templateInError = regexp.MustCompile(`[^\s(]+/templates/[^:\s]+`)

// locate makes each call fail in turn, since only Helm's errors say which template is running.
func (h *helm) locate(calls lookupCalls, run execution) (problems []problem) {
	run.checkSchema = false
	for _, call := range calls {
		_, _, err := h.execute(run, func(made string) error {
			if made == call {
				return errors.New("reached")
			}
			return nil
		})
		problems = append(problems, problem{
			cause:   causeLookup,
			subject: call,
			origin:  withinChart(templateInError.FindString(fmt.Sprint(err))),
		})
	}
	return problems
}
