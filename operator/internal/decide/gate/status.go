package gate

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/pkg/window"
)

// These words let a reader of status, who may not see the class, recognise what Evaluate wrote.
const (
	isIgnored = " is ignored: "
	adminEnds = "; an admin ends it with: "
)

// IgnoredNote returns the note that says a setting of the Context is ignored, or "". The setting is
// an annotation's key or a field such as spec.paused.
func IgnoredNote(notes []string, setting string) string {
	for _, note := range notes {
		if subject, _, found := strings.Cut(note, isIgnored); found && slices.Contains(strings.Fields(subject), setting) {
			return note
		}
	}
	return ""
}

// NeedsAdmin reports whether a message is that of an annotation on the class or the Namespace.
func NeedsAdmin(message string) bool { return strings.Contains(message, adminEnds) }

var namesAnEnd = regexp.MustCompile(` until \S+` + adminEnds)

// NamesAnEnd reports whether such a message is that of an annotation that expires.
func NamesAnEnd(message string) bool { return namesAnEnd.MatchString(message) }

// Sets returns the admin's and the tenant's windows on the whole controller that block
// window.Running or window.Upgrades, for showing their changes over time. It ignores run-until.
func Sets(in Input, blocks string, now time.Time) []window.Set {
	e := &evaluation{Input: in, now: now}
	sources := e.gatherAndHold()
	return []window.Set{e.side(sources, true, blocks).set, e.side(sources, false, blocks).set}
}
