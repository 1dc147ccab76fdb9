package integration_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// Work for a future revision never delays the present one.

const sleepsWhenEmpty = "manages: [{group: CLASS.example.com, kind: Thing}]\nsleep: {when: Empty, after: 1s}\n"

func TestARenderWithoutRoomDelaysNoWakeUpAndNoResume(t *testing.T) {
	c := world.Case(t, "noroom")
	c.Apply(ThingCRD(""))
	for _, version := range []string{"1.0.0", "1.1.0"} {
		// The hash of the namespace makes each tenant need a render of its own.
		c.PublishFiles(version, withTemplate(c.PlayedChart(version), `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: extra}, data: {hash: "{{ sha256sum .Values.watchNamespace }}"}}`))
	}
	c.Channel("stable", "1.0.0")
	c.SetClass(sleepsWhenEmpty + watchesTenant)
	sleeper, resumed := sleepingTenant(c, "sleeper"), sleepingTenant(c, "resumed")
	create(c, thingIn(c, resumed))
	c.Await(resumed, Runs("1.0.0"))
	c.SetContext(resumed, "paused: true")
	c.Await(resumed, Paused)

	var room atomic.Int64
	admit(c, "stagger-system", "secrets", "{apiVersion: v1, kind: Secret}",
		func(_ context.Context, request admission.Request) admission.Response {
			if !strings.HasPrefix(request.Name, "render."+c.Name+".") {
				return admission.Allowed("")
			}
			if room.Add(-1) < 0 {
				room.Store(0)
				return admission.Denied("exceeded quota")
			}
			return admission.Allowed("")
		})
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonStorageRefused, "version 1.1.0", "exceeded quota"))
	c.SetContext(resumed, "")
	c.Await(resumed, Runs("1.0.0"))

	// Now the class's own render fits, and the tenants' do not.
	room.Store(1)
	annotate(c, c.Class(), api.RetryAnnotation, "first")
	c.AwaitClass(Stalled(api.ReasonStorageRefused, "cannot take version 1.1.0"))
	create(c, thingIn(c, sleeper))
	c.Await(sleeper, On("1.0.0"), Stalled(api.ReasonStorageRefused))

	room.Store(100)
	annotate(c, c.Class(), api.RetryAnnotation, "second")
	c.Await(sleeper, Runs("1.1.0"))
	c.Await(resumed, Runs("1.1.0"))
}

func TestADryRunThatHangsDelaysNoWakeUpAndNoStop(t *testing.T) {
	c := parallel(t, "hangs")
	const added = `{apiVersion: v1, kind: ConfigMap, metadata: {name: added, namespace: "${NAMESPACE}"}}`
	c.Publish("1.0.0", ThingCRD(""), Workload{}.String())
	c.Publish("1.1.0", ThingCRD(""), Workload{}.String(), added)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass(sleepsWhenEmpty)
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Asleep)

	answer, asked := make(chan struct{}), make(chan struct{}, 100)
	admit(c, a, "configmaps", "{apiVersion: v1, kind: ConfigMap}",
		func(ctx context.Context, request admission.Request) admission.Response {
			if request.Name == "added" {
				asked <- struct{}{}
				select {
				case <-answer:
				case <-ctx.Done():
				}
			}
			return admission.Allowed("")
		})
	c.SetContext(a, "version: 1.1.0")
	<-asked
	create(c, thingIn(c, a))
	c.Await(a, On("1.0.0"))
	c.SetContext(a, "{version: 1.1.0, paused: true}")
	c.Await(a, Paused)

	close(answer)
	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
}
