// Package dashboard serves one page on localhost that shows and steers Stagger. It reaches the
// cluster only through the user's own client, so the cluster's RBAC decides.
package dashboard

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

//go:embed web/*.html web/*.css web/*.js web/*.svg
var embedded embed.FS

// Options configure a Server.
type Options struct {
	// Client must know Stagger's kinds, Namespace, Lease and SelfSubjectReview.
	Client client.WithWatch
	// Pods reads logs, which Client cannot.
	Pods corev1client.PodsGetter
	// Port is 0 for a free one.
	Port uint16
	// Cluster is the name that the page shows.
	Cluster string
	// Namespaces are those that are shown with OnlyNamespaces, or to a user who may not see all.
	Namespaces     []string
	OnlyNamespaces bool
}

// Server is a dashboard that has its port.
type Server struct {
	listener net.Listener
	token    string
	client   client.Client
	logs     inspect.Logs
	lag      lag
	cluster  *cluster
	viewer   viewer
}

// Listen returns once it has read the cluster, and watches it until the context ends.
func Listen(ctx context.Context, options Options) (*Server, error) {
	watched, err := watchCluster(ctx, options)
	if err != nil {
		return nil, err
	}
	s := &Server{
		token:   rand.Text(),
		client:  options.Client,
		logs:    inspect.Logs{Client: options.Client, Pods: options.Pods},
		cluster: watched,
	}
	s.lag.patience, s.lag.operator.Client = lagPatience, options.Client
	// If the cluster does not tell the user's name, pauses are recorded without one.
	user, _ := edit.Editor{Client: s.client}.WhoAmI(ctx)
	s.viewer = viewer{
		User:               user,
		Cluster:            options.Cluster,
		Namespaces:         watched.only,
		SeesClusterWindows: watched.clusterWindows != nil,
	}
	s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", options.Port))
	return s, err
}

// URL holds the token in its fragment, which a browser sends to nobody.
func (s *Server) URL() string { return fmt.Sprintf("http://%s/#%s", s.listener.Addr(), s.token) }

// Serve answers until the context ends.
func (s *Server) Serve(ctx context.Context) error {
	page, err := fs.Sub(embedded, "web")
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(page))
	routes.Handle("GET /api/stream", s.withToken(s.stream))
	// A page learns nothing of why a WebSocket was refused, so it asks here.
	routes.Handle("GET /api/ping", s.withToken(func(http.ResponseWriter, *http.Request) {}))
	for name, handler := range s.actions() {
		routes.Handle("POST /api/"+name, s.withToken(handler))
	}
	server := &http.Server{Handler: fromThisPageOnly(routes), ReadHeaderTimeout: 10 * time.Second}
	// Close does not reach a WebSocket, but the end of its request's context does.
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
