//go:build e2e

package e2e

import "testing"

func TestSleepAndWake(t *testing.T) {
	site := newInstallation(t, "sleepy")
	site.follow(t, "With Helm")
	site.runExample(t)
	kubectl(t, `patch controllerclass example --type merge -p {"spec":{"sleep":{"when":"Empty","after":"2s"}}}`)

	for range 5 {
		kubectl(t, "-n team-a delete widget hello --timeout 1m")
		await(t, "-n team-a ctx/example", "condition=Sleeping")
		awaitNone(t, "get pods -A -l stagger.dev/namespace=team-a -o name")
		applyWidget(t, "team-a", "awake")
		awaitWidget(t, "team-a", "observedMessage", "awake")
		await(t, "-n team-a ctx/example", "jsonpath={.status.sleep.lastWakeUp.cause}=ObjectChanged")
	}

	kubectl(t, "delete widgets --all -A --timeout 1m")
	site.removeFully(t, "Uninstall with Helm")
}
