package chart

import (
	"fmt"
	"slices"
	"strings"
)

// maxSwitches bounds how many switches are tried, since each costs several renders.
const maxSwitches = 10

// valueSwitch is a true-or-false value of a chart, set to the opposite of what it is.
type valueSwitch struct {
	// path is dotted, as in webhook.create.
	path     string
	to       bool
	inShared bool
}

// values gives the switch as a values file, if it belongs to the release that is asked for.
func (s *valueSwitch) values(shared bool) map[string]any {
	if s == nil || s.inShared != shared {
		return nil
	}
	keys := strings.Split(s.path, ".")
	values := map[string]any{keys[len(keys)-1]: s.to}
	for _, key := range slices.Backward(keys[:len(keys)-1]) {
		values = map[string]any{key: values}
	}
	return values
}

func (s *valueSwitch) String() string {
	field := "helm.values"
	if s.inShared {
		field = "helm.sharedValues"
	}
	return fmt.Sprintf("try %s.%s: %t", field, s.path, s.to)
}

// suggestValues flips the values that a problem's template tests, and suggests the first that makes
// the problem go away and leaves the controller.
func (j *job) suggestValues(problems []problem) {
	results := map[valueSwitch]*sorted{}
	for i, p := range problems {
		for _, candidate := range j.switchesFor(p) {
			result, tried := results[candidate]
			if !tried && len(results) < maxSwitches {
				result, _ = j.sort(&candidate) // A value that breaks the chart is no cure.
				results[candidate] = result
			}
			if result != nil && result.hasWorkload() && !slices.ContainsFunc(result.problems, p.isLike) {
				problems[i].cure = candidate.String()
				break
			}
		}
	}
}

// isLike does not go by the subject of a random object, which may have a random name.
func (p problem) isLike(other problem) bool {
	return p.cause == other.cause && p.inShared == other.inShared && p.origin == other.origin &&
		(p.subject == other.subject || p.cause == causeRandom)
}

func (j *job) switchesFor(p problem) []valueSwitch {
	if p.cause == causeChangesShared {
		return nil // The cause is a value that somebody set on purpose.
	}
	// Sorting has just worked out the same values.
	values, _ := j.values(input{namespace: j.tenant()})
	inShared := p.inShared && j.Settings.HasSharedValues()
	if inShared {
		shared, _ := j.sharedValues()
		values = []map[string]any{shared}
	}
	switches := j.builder.switchesOf(p.origin, values)
	for i := range switches {
		switches[i].inShared = inShared
	}
	return switches
}
