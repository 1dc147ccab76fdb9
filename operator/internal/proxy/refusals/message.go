package refusals

import (
	"regexp"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

// maxText bounds a name or a path in the log. No object's name is longer.
const maxText = 253

// Only its wording tells the authorizer's 403 from that of admission, a quota or Pod Security. The pattern begins
// at the message's start, because a webhook may quote such a message.
var authorizerMessage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\S+ (?:"[^"]*" )?is )?forbidden: User "(?:[^"\\]|\\.)*" cannot (\S+) ` +
		`(?:path "([^"]*)"|resource "([^"]*)" in API group "([^"]*)" ` +
		`(?:in the namespace "([^"]*)"|at the cluster scope))`)
})

// RBAC also refuses a role or a binding that grants what its writer lacks. This finds the first such right.
var escalationMessage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\S+ "[^"]*" is forbidden: user .* is attempting to grant RBAC permissions not ` +
		`currently held:\n\{(?:APIGroups:\["([^"]*)"[^\]]*\], Resources:\["([^"]*)"|NonResourceURLs:\["([^"]*)")` +
		`.*Verbs:\["([^"]*)"`)
})

// refusedBy returns what RBAC refused of a request in a namespace, or false if the status is somebody else's.
func refusedBy(status *metav1.Status, namespace string) (refusal.Request, bool) {
	if status == nil {
		return refusal.Request{}, false
	}
	if found := escalationMessage().FindStringSubmatch(status.Message); found != nil {
		return refusal.Request{
			Group: shorten(found[1]), Resource: shorten(found[2]), Path: shorten(found[3]), Verb: shorten(found[4]),
			Namespace: namespace,
		}, true
	}
	found := authorizerMessage().FindStringSubmatch(status.Message)
	if found == nil {
		return refusal.Request{}, false
	}
	refused := refusal.Request{
		Verb: shorten(found[1]), Path: shorten(found[2]), Resource: shorten(found[3]), Group: shorten(found[4]),
		Namespace: found[5],
	}
	if status.Details != nil {
		refused.Name = shorten(status.Details.Name)
	}
	return refused, true
}

func shorten(text string) string { return text[:min(len(text), maxText)] }
