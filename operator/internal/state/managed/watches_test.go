package managed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
)

func TestAContextReadsItsOwnNamespaceAndIsWokenByIt(t *testing.T) {
	f := newFixture(t, "read")
	one := f.create("Thing", f.a, "one")
	f.create("Thing", f.b, "foreign")
	f.wakesAfter(f.a, func() {
		if first := f.watches.Read(t.Context(), f.a, f.manages); !first.Loading || len(first.Objects) > 0 {
			t.Errorf("the first read gives %+v", first)
		}
	})
	listed := f.await(f.a, holding("one")).Objects[0]
	if !listed.AtFirstList || !listed.Edited.IsZero() || listed.Kind != "Thing" {
		t.Errorf("listed %+v", listed)
	}

	f.wakesAfter(f.a, func() { f.Patch(one, "spec: {size: 2}") })
	edited := f.await(f.a, func(s *checks.Snapshot) bool { return s.Objects[0].Content != listed.Content }).Objects[0]
	if edited.Edited.IsZero() || edited.ID != listed.ID || edited.Fingerprint == listed.Fingerprint {
		t.Errorf("%+v became %+v", listed, edited)
	}

	f.wakesAfter(f.a, func() { f.Delete(one) })
	if f.await(f.a, holding("")).LastDeletion.IsZero() || !f.await(f.b, holding("foreign")).LastDeletion.IsZero() {
		t.Error("the deletion does not show in its own namespace alone")
	}
}

func TestOnlyThoseWhoReadANamespaceAreWoken(t *testing.T) {
	f := newFixture(t, "woken")
	f.await(f.a, holding(""))
	f.await(f.b, holding(""))
	// Events come in order, so whatever an earlier one causes has happened once a later one is in.
	f.create("Thing", f.b, "first")
	f.await(f.b, holding("first"))
	before := f.wakeUps(f.a)
	f.create("Thing", f.b, "second")
	f.await(f.b, holding("first second"))
	f.watches.Release(f.a)
	f.create("Thing", f.a, "unread")
	f.create("Thing", f.b, "third")
	f.await(f.b, holding("first second third"))
	if woken := f.wakeUps(f.a) - before; woken > 0 {
		t.Errorf("woken %d times by another namespace, or after its release", woken)
	}
}

func TestAKindIsWatchedOnceAndOnlyWhileItIsRead(t *testing.T) {
	f := newFixture(t, "once")
	f.await(f.a, holding(""))
	f.manages = []v1alpha1.ManagedKind{{Group: "once.example.com", Kind: "Thing"}}
	f.await(f.b, holding(""))
	if f.running() != 1 {
		t.Errorf("%d watches run for one kind", f.running())
	}
	f.watches.Release(f.a)
	f.watches.Release(f.b)
	f.Eventually(func() error {
		if f.running() > 0 {
			return errors.New("the watch still runs")
		}
		return nil
	})
}

func TestAListOfSeveralPagesAndANewKindAreRead(t *testing.T) {
	f := newFixture(t, "pages")
	for i := range pageSize + 1 {
		f.create("Thing", f.a, fmt.Sprint("thing-", i))
	}
	if got := f.await(f.a, func(s *checks.Snapshot) bool { return !s.Loading }); len(got.Objects) != pageSize+1 {
		t.Errorf("the first snapshot has %d objects", len(got.Objects))
	}
	f.define("Gadget")
	f.create("Gadget", f.b, "gadget")
	f.watches.Rediscover()
	f.await(f.b, holding("gadget"))
}

func TestAKindThatIsForbiddenIsAProblemUntilItIsGranted(t *testing.T) {
	f := newFixture(t, "forbidden")
	config := rest.CopyConfig(f.Config)
	config.Impersonate.UserName = "forbidden"
	var err error
	f.watches.Client, err = client.NewWithWatch(config, client.Options{})
	f.Must(err)
	f.create("Thing", f.a, "one")
	f.await(f.a, func(s *checks.Snapshot) bool {
		return !s.Loading && strings.Contains(s.Problem, "may not list and watch Thing.forbidden.example.com")
	})
	f.wakesAfter(f.a, func() {
		f.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: CLASS},
  roleRef: {kind: ClusterRole, name: CLASS}, subjects: [{kind: User, name: CLASS}]}`)
		f.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: CLASS},
  rules: [{apiGroups: [CLASS.example.com], resources: [things], verbs: [list, watch]}]}`)
	})
	f.await(f.a, holding("one"))
}

func TestAKindThatTheClusterLacksIsNamed(t *testing.T) {
	f := newFixture(t, "unserved")
	f.manages = append(f.manages, v1alpha1.ManagedKind{Group: "absent.example.com", Kind: "Gadget"})
	f.await(f.a, func(s *checks.Snapshot) bool { return holding("")(s) && s.Unserved == "Gadget.absent.example.com" })
}

// cable leads to the real API server, and can be pulled.
type cable struct {
	mu          sync.Mutex
	pulled      bool
	connections []net.Conn
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulled {
		return nil, errors.New("the cable is pulled")
	}
	connection, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		c.connections = append(c.connections, connection)
	}
	return connection, err
}

func (c *cable) setPulled(pulled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pulled = pulled
	for _, connection := range c.connections {
		_ = connection.Close()
	}
	c.connections = nil
}

// throughCable must come before the first read.
func (f *fixture) throughCable() *cable {
	c, config := &cable{}, rest.CopyConfig(f.Config)
	config.Dial = c.dial
	var err error
	f.watches.Client, err = client.NewWithWatch(config, client.Options{})
	f.Must(err)
	return c
}

func TestWhatChangesDuringAnOutageIsFoundAfterIt(t *testing.T) {
	f := newFixture(t, "outage")
	link := f.throughCable()
	gone := f.create("Thing", f.a, "gone")
	f.await(f.a, holding("gone"))
	link.setPulled(true)
	f.Delete(gone)
	f.create("Thing", f.a, "new")
	f.await(f.a, holding("gone"))
	f.wakesAfter(f.a, func() { link.setPulled(false) })
	f.await(f.a, holding("new"))
}
