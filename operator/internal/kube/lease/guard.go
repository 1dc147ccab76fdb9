// Package lease keeps a leader from writing once its lease may have passed to another replica.
package lease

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

// Name is that of the Lease which the leading operator holds.
const Name = "stagger-operator"

const (
	leaseDuration = 15 * time.Second
	// safetyMargin lets a request arrive before a standby may take the lease.
	safetyMargin = 2 * time.Second
)

var errLeaseOverdue = errors.New("the lease was not renewed in time, so another replica may lead")

// guard silences a leader that was frozen for longer than its lease. Leader election alone lets
// it work on for ten seconds after it wakes, from what it knew before and beside its successor.
type guard struct {
	// renewed is when the last successful write of the lease was sent. It is nil before the first.
	renewed atomic.Pointer[time.Time]
}

// Guard gives the lease connections of its own, and closes all others of config while it is overdue.
func Guard(config *rest.Config, options *manager.Options) {
	g := &guard{}
	options.LeaseDuration, options.LeaderElectionConfig = new(leaseDuration), rest.CopyConfig(config)
	options.LeaderElectionConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return leaseTransport{next, g} })

	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext // client-go's default
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return guardedConn{conn, g}, nil
	}
}

type leaseTransport struct {
	next  http.RoundTripper
	guard *guard
}

func (t leaseTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusMultipleChoices && request.Method != http.MethodGet &&
		strings.Contains(request.URL.Path, "/leases") {
		t.guard.renewed.Store(&sent)
	}
	return response, err
}

// guardedConn checks as the bytes leave, because a freeze can fall between any earlier check and the request.
type guardedConn struct {
	net.Conn
	guard *guard
}

func (c guardedConn) Write(data []byte) (int, error) {
	if renewed := c.guard.renewed.Load(); renewed != nil && time.Since(*renewed) > leaseDuration-safetyMargin {
		return 0, errors.Join(errLeaseOverdue, c.Close())
	}
	return c.Conn.Write(data)
}
