//go:build e2e

package e2e

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// An outage lasts from the first time that something was seen broken until it was seen mended for good.
type outage struct {
	began, ended time.Time
	ongoing      bool
}

func (o *outage) see(broken bool, asked time.Time) {
	if broken && o.began.IsZero() {
		o.began = asked
	}
	if broken || o.ongoing {
		o.ended = time.Now()
	}
	o.ongoing = broken
}

func (o *outage) length() time.Duration { return o.ended.Sub(o.began).Round(100 * time.Millisecond) }

// webhookOutages are what the admin and a tenant see of a Service with the wrong port. They differ,
// because the API server keeps its connection to the old pod for as long as that runs.
type webhookOutages struct{ wrongPort, failedWrites outage }

// watchWebhook looks at the Service and tries a write five times a second, until the function that it gives is called.
func (f *gadgetFleet) watchWebhook() (stop func() webhookOutages) {
	ctx, cancel := context.WithCancel(f.T.Context())
	result := make(chan webhookOutages, 1)
	go func() {
		var seen webhookOutages
		look := func(context.Context) {
			service, asked := &corev1.Service{}, time.Now()
			service.Namespace, service.Name = "stagger-"+f.Name, "webhook"
			seen.wrongPort.see(f.Get(service) != nil || service.Spec.Ports[0].TargetPort.IntVal != 9443, asked)
			seen.failedWrites.see(f.tryWrite(f.T.Context(), 1) != nil, asked)
		}
		wait.UntilWithContext(ctx, look, 200*time.Millisecond)
		look(ctx)
		result <- seen
	}()
	return func() webhookOutages {
		cancel()
		return <-result
	}
}
