package chaos_test

import (
	"bytes"
	"strings"
	"testing"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// The observer reports a pod that starts beside Paused=True.
func TestAPausedStatusWhoseReplyWasLostIsTakenBackBeforeTheStart(t *testing.T) {
	r := newRig(t, "unanswered")
	r.publish(firstVersion, Workload{})
	r.Channel("stable", firstVersion)
	r.SetClass("")
	namespace := r.Tenant("a", "")
	r.converge(firstVersion)

	r.proxy.arm(1, func(q request) bool {
		return strings.Contains(q.uri, "/contexts/") && bytes.Contains(q.body, []byte(`"phase":"Paused"`))
	}, lostReply)
	defer r.proxy.watches.delay("contexts")()
	r.Patch(NamespaceNamed(namespace), `metadata: {annotations: {stagger.dev/pause: "true"}}`)
	r.Await(namespace, Paused)
	r.Patch(NamespaceNamed(namespace), "metadata: {annotations: {stagger.dev/pause: null}}")
	r.Await(namespace, Runs(firstVersion))
}
