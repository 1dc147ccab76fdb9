package integration_test

import (
	"strings"
	"testing"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestASwapDryRunsOnlyWhatChangesAndListsPodsOnce(t *testing.T) {
	c := world.Case(t, "thrifty")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount, Kind: "StatefulSet"}.String(), Access)
	c.Publish("1.1.0", Workload{PodSpec: OwnAccount, Kind: "StatefulSet"}.String(),
		strings.Replace(Access, "verbs: [get]", "verbs: [get, list]", 1))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass(`{controllerNamespace: "${NAMESPACE}"}`)
	namespace := c.Tenant("a", "version: 1.0.0")
	c.Await(namespace, Runs("1.0.0"))
	c.Sync(namespace)

	requests := recordRequests(c)
	c.SetContext(namespace, "version: 1.1.0")
	c.Await(namespace, Runs("1.1.0"))
	var dryRuns []string
	lists := 0
	for _, request := range requests() {
		switch {
		case !strings.Contains(request.URI, "/"+namespace+"/"):
		case request.DryRun:
			dryRuns = append(dryRuns, request.Resource)
		case request.Verb == "list" && request.Resource == "pods":
			lists++
		}
	}
	if got := strings.Join(dryRuns, " "); got != "roles statefulsets" || lists != 1 {
		t.Errorf("the swap made dry runs of %q and %d lists of pods, want the Role and the workload, and one list",
			got, lists)
	}
}
