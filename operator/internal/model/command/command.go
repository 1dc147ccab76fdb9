// Package command words the commands that Stagger suggests to people, so that they can be pasted
// into a shell. It is pure.
package command

import (
	"regexp"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

var plainWord = regexp.MustCompile(`^[\w.+-]+$`)

// Quote quotes a name that the schema does not restrict.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Approve returns the command that lets a version into a wave.
func Approve(class, wave, version string) string {
	return "kubectl stagger approve " + class + " --wave " + Quote(wave) + " --version " + Quote(version)
}

// Retry returns the command that tries a halted or failed version of a class again.
func Retry(class, version string) string {
	return "kubectl stagger retry --class " + Quote(class) + " --version " + Quote(version)
}

// Resume returns the command that ends a pause or a suspension of the object that args name. Where that object has
// both, it says which.
func Resume(args string, restriction v1alpha1.RestrictionType, hasBoth bool) string {
	if hasBoth {
		args += " --only " + strings.ToLower(string(restriction))
	}
	return "kubectl stagger resume " + args
}

// LiftHold returns the command that lets a class's rollouts go on.
func LiftHold(class string) string {
	return "kubectl patch controllerclass " + Quote(class) + ` --type merge -p '{"spec":{"rollout":{"hold":false}}}'`
}

// Status returns the command that shows a class's rollouts.
func Status(class string) string { return "kubectl stagger status " + class }

// Explain returns the command that says why a Context is in its state.
func Explain(class, namespace string) string {
	return "kubectl stagger explain " + class + " -n " + namespace
}

// NotifyTest returns the command that sends a test message to a class's receivers.
func NotifyTest(class string) string { return "kubectl stagger notify test " + class }
