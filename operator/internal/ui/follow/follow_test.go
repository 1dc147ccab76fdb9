package follow

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stagger-operator/stagger/tests/harness/relay"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, g *Group, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(2 * time.Minute)
	for changed := g.Changed(); !holds(); changed = g.Changed() {
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("waited in vain until %s; the group reports %v", what, g.Err())
		}
	}
}

func TestABreakIsReportedAndMended(t *testing.T) {
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{})
	must(t, err)
	t.Cleanup(cluster.Stop)
	admin, err := client.New(cluster.Config, client.Options{})
	must(t, err)

	for name, test := range map[string]struct {
		mode    relay.Mode
		expires bool
		cause   string
	}{
		"dropped": {mode: relay.Drop},
		"reset":   {mode: relay.Reset},
		"expired": {expires: true, cause: "Unauthorized"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link, config := relay.ToCluster(t, cluster.Config)
			// The server takes a request without a certificate and with an unknown token as it takes an expired one.
			stranger := rest.AnonymousClientConfig(config)
			stranger.BearerToken = "expired"
			withExpiredToken, err := rest.TransportFor(stranger)
			must(t, err)
			var expired atomic.Bool
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(r *http.Request) (*http.Response, error) {
					if !expired.Load() {
						return next.RoundTrip(r)
					}
					r = r.Clone(r.Context())
					r.Header.Del("Authorization")
					return withExpiredToken.RoundTrip(r)
				})
			})
			server, err := client.NewWithWatch(config, client.Options{})
			must(t, err)
			opened := make(chan struct{}, 100)
			g := NewGroup(interceptor.NewClient(server, interceptor.Funcs{
				Watch: func(
					ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption,
				) (watch.Interface, error) {
					defer func() { opened <- struct{}{} }()
					return c.Watch(ctx, list, options...)
				},
			}))
			g.renewal, g.patience = 2*time.Second, 8*time.Second
			namespaces, err := Start[corev1.Namespace](t.Context(), g, &corev1.NamespaceList{},
				client.MatchingFields{"metadata.name": name})
			must(t, err)
			quiet := g.Changed()
			<-opened
			<-opened
			select {
			case <-quiet:
				t.Fatalf("a renewal counted as a change, with the error %v", g.Err())
			default:
			}

			expired.Store(test.expires)
			if !test.expires {
				link.Set(test.mode)
			}
			await(t, g, "the break is reported", func() bool { return g.Err() != nil })
			if !strings.Contains(g.Err().Error(), test.cause) {
				t.Errorf("the cause is %v", g.Err())
			}
			must(t, admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
			expired.Store(false)
			link.Set(relay.Forward)
			await(t, g, "it has caught up", func() bool {
				return g.Err() == nil &&
					slices.ContainsFunc(namespaces.All(), func(n *corev1.Namespace) bool { return n.Name == name })
			})
		})
	}
}
