package controller

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	leaseDuration = 15 * time.Second
	// fenceMargin lets a request arrive before a standby may take the lease.
	fenceMargin = 2 * time.Second
)

var errLeaseOverdue = errors.New("the lease was not renewed in time, so another replica may lead")

// fence silences a leader that was frozen for longer than its lease. Leader election alone lets
// it work on for ten seconds after it wakes, from what it knew before and beside its successor.
type fence struct {
	// renewed is when the last successful write of the lease was sent. It is nil before the first.
	renewed atomic.Pointer[time.Time]
}

// fenceIn gives the lease connections of its own, and closes all others of config while it is overdue.
func fenceIn(config *rest.Config, options *manager.Options) {
	f := &fence{}
	options.LeaseDuration, options.LeaderElectionConfig = new(leaseDuration), rest.CopyConfig(config)
	options.LeaderElectionConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return leaseTransport{next, f} })

	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext // client-go's default
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return fencedConn{conn, f}, nil
	}
}

type leaseTransport struct {
	next  http.RoundTripper
	fence *fence
}

func (t leaseTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusMultipleChoices && request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/leases") {
		t.fence.renewed.Store(&sent)
	}
	return response, err
}

// fencedConn checks as the bytes leave, because a freeze can fall between any earlier check and the request.
type fencedConn struct {
	net.Conn
	fence *fence
}

func (c fencedConn) Write(data []byte) (int, error) {
	if renewed := c.fence.renewed.Load(); renewed != nil && time.Since(*renewed) > leaseDuration-fenceMargin {
		return 0, errors.Join(errLeaseOverdue, c.Close())
	}
	return c.Conn.Write(data)
}
