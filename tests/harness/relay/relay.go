// Package relay forwards TCP connections to a test's server, and breaks them on request.
package relay

import (
	"net"
	"net/url"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// Mode is what the relay does with traffic.
type Mode int

const (
	// Forward passes traffic on.
	Forward Mode = iota
	// Drop keeps connections open and passes nothing on, as a lost route does.
	Drop
	// Reset closes every connection, and each new one at once.
	Reset
)

// Relay begins in the mode Forward.
type Relay struct {
	// Address is where the relay listens.
	Address string

	mu    sync.Mutex
	mode  Mode
	conns []net.Conn
}

// ToCluster relays to an API server, and gives the config that goes through the relay.
func ToCluster(t testing.TB, config *rest.Config) (*Relay, *rest.Config) {
	t.Helper()
	server, err := url.Parse(config.Host)
	if err != nil {
		t.Fatal(err)
	}
	r, relayed := Start(t, server.Host), rest.CopyConfig(config)
	relayed.Host = "https://" + r.Address
	return r, relayed
}

// Start relays to a host and port until the test ends.
func Start(t testing.TB, server string) *Relay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		r.Set(Reset)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			r.mu.Lock()
			r.conns = append(r.conns, near, far)
			r.mu.Unlock()
			go r.pipe(near, far)
			go r.pipe(far, near)
		}
	}()
	return r
}

// Set changes the mode. Connections survive only the start of a Drop, since one that has lost bytes is of no use.
func (r *Relay) Set(mode Mode) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mode = mode
	if mode != Drop {
		for _, conn := range r.conns {
			conn.Close()
		}
		r.conns = nil
	}
}

func (r *Relay) pipe(from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		r.mu.Lock()
		mode := r.mode
		r.mu.Unlock()
		if err == nil && mode == Forward {
			_, err = to.Write(buffer[:n])
		}
		if err != nil || mode == Reset {
			return
		}
	}
}
