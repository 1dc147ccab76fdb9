package apply

import (
	"errors"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// The workloads' pods have none of Stagger's labels.
func TestTheWatchesAnswerOnlyOnceTheyHaveSeenThePodsEnd(t *testing.T) {
	for name, kind := range map[string]string{"pods-deployment": "Deployment", "pods-statefulset": "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, name)
			api, err := client.NewWithWatch(f.Config, client.Options{})
			f.Must(err)
			reader, manifest := &PodReader{Client: api}, workload(kind, "replicas: 1", "", "image: played")
			entry := f.request(manifest).Entry
			f.Apply(manifest)
			var found Pods
			awaitList := func(pods int) {
				f.Eventually(func() (err error) {
					found, err = reader.List(t.Context(), entry)
					if err == nil && (len(found.Pods) != pods || found.None() != (pods == 0)) {
						err = fmt.Errorf("the list has %+v, want %d pods", found, pods)
					}
					return err
				})
			}
			awaitList(1)
			pod := f.Named("v1", "Pod", name, found.Pods[0].Name)
			f.Patch(pod, fmt.Sprintf(`metadata: {annotations: {%s: "true"}}`, standin.HoldTermination))

			// Another workload's changes move the watches on, as they do in a busy namespace.
			changes := 0
			awaitWatchedPast := func(version string) {
				f.Eventually(func() error {
					if reader.SeenWithoutPods(t.Context(),
						inventory.Key{GroupKind: entry.Key().GroupKind, Namespace: name, Name: "absent"}, version) {
						return nil
					}
					changes++
					f.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: other, namespace: CLASS}, spec: {replicas: %d,
  selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}},
    spec: {containers: [{name: main, image: played}]}}}}`, changes%2))
					return errors.New("the watches are behind")
				})
			}
			atZero := f.Apply(workload(kind, "replicas: 0", "", "image: played")).GetResourceVersion()
			awaitWatchedPast(atZero)
			if reader.SeenWithoutPods(t.Context(), entry.Key(), atZero) {
				t.Error("a pod that is still ending was missed")
			}

			f.Patch(pod, fmt.Sprintf(`metadata: {annotations: {%s: null}}`, standin.HoldTermination))
			awaitList(0)
			now := f.Apply(object("v1", "ConfigMap", "data: {}")).GetResourceVersion()
			awaitWatchedPast(now)
			if !reader.SeenWithoutPods(t.Context(), entry.Key(), now) {
				t.Error("watches that have caught up give no answer")
			}
			if reader.SeenWithoutPods(t.Context(), entry.Key(), now, now+"0") {
				t.Error("the watches answer for a time that they have not reached")
			}
			if patience := reader.watchOf(t.Context(), name).patience(); patience <= 0 || patience > longestCatchUp {
				t.Errorf("after a list the watches get %s to catch up, want more than none and at most %s",
					patience, longestCatchUp)
			}
		})
	}
}
