package windows_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// awaitNamespacedWatches waits until the API server has so many watches open on single namespaces' Things.
// The audit log's helpers cannot tell that a watch has ended.
func awaitNamespacedWatches(c *Case, want int) {
	c.T.Helper()
	gauge := regexp.MustCompile(`(?m)^apiserver_longrunning_requests\{.*group="` + c.Name +
		`.example.com".*scope="(?:namespace|resource)".*verb="WATCH".* (\d+)$`)
	c.Eventually(func() error {
		metrics, err := c.Kubectl(c.T.Context(), "", "get", "--raw", "/metrics")
		c.Must(err)
		open := 0
		for _, match := range gauge.FindAllStringSubmatch(metrics, -1) {
			count, _ := strconv.Atoi(match[1])
			open += count
		}
		if open != want {
			return fmt.Errorf("%d watches on a namespace are open, want %d", open, want)
		}
		return nil
	})
}

func TestMarkersShareTheWatchOfSleep(t *testing.T) {
	t.Parallel()
	for name, suspend := range map[string]string{"annotation": byAnnotation, "field": byField} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, "shared-watch-"+name)
			const selected, selector = "labels: {tier: db}", "selector: {matchLabels: {tier: db}}"
			requests := requestsFromNow(c)
			clusterWide := func() (count int) {
				for _, r := range requests() {
					if r.Verb == "watch" && r.Group == c.Name+".example.com" && r.Namespace == "" {
						count++
					}
				}
				return count
			}
			a := runningThings(c, suspend)
			first, other := setThing(c, a, "first", selected, ""), setThing(c, a, "other", "", "")
			window := holdThings(c, a, "hold", selector)
			awaitHeld(c, first)
			awaitNamespacedWatches(c, 2)
			want(c, "the number of cluster-wide watches for a window alone", clusterWide(), 0)

			// An object that comes, is selected no more, and is selected again shows that events arrive.
			followsChanges := func(name string) *unstructured.Unstructured {
				thing := setThing(c, a, name, selected, "")
				awaitHeld(c, thing)
				c.Patch(thing, "metadata: {labels: {tier: web}}")
				awaitFree(c, thing)
				c.Patch(thing, "metadata: {labels: {tier: db}}")
				awaitHeld(c, thing)
				return thing
			}
			c.Patch(c.Class(), "spec: {sleep: {when: Settled, after: 1s}}")
			c.Await(a, Asleep)
			followsChanges("changing-over")
			awaitNamespacedWatches(c, 0)
			shared := followsChanges("shared")

			// A window that closes now keeps no watch of its own either.
			c.Delete(window)
			awaitFree(c, first, shared)
			holdThings(c, a, "again", selector)
			awaitHeld(c, first, shared)
			awaitNamespacedWatches(c, 0)
			want(c, "the number of cluster-wide watches", clusterWide(), 1)

			// The window does not keep the cluster-wide watch running.
			c.Patch(c.Class(), "spec: {sleep: null}")
			awaitNamespacedWatches(c, 2)
			followsChanges("alone-again")
			wantUntouched(c, other)
		})
	}
}
