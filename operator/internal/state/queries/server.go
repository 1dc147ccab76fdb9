package queries

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/internal/plainhttp"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/source"
)

const (
	// queryTimeout includes the wait for one of the maxInFlight requests to a server.
	queryTimeout = 20 * time.Second
	maxInFlight  = 8
	// maxAnswerBytes is far more than one number needs.
	maxAnswerBytes = 1 << 20
	// secretLifetime is how long a Secret is used before it is read again.
	secretLifetime = 30 * time.Second
	maxProblem     = 300
)

// server is one Prometheus, shared by all jobs that ask it.
type server struct {
	checks.Endpoint
	secrets   client.Reader
	namespace string
	inFlight  chan struct{}
	// users is guarded by the Runner's lock.
	users int

	mu        sync.Mutex
	api       promv1.API
	closeIdle func()
	expires   time.Time
}

func newServer(endpoint checks.Endpoint, secrets client.Reader, namespace string) *server {
	return &server{
		Endpoint:  endpoint,
		secrets:   secrets,
		namespace: namespace,
		inFlight:  make(chan struct{}, maxInFlight),
		closeIdle: func() {},
	}
}

// ask gives a query's value, or else why it has none.
func (s *server) ask(ctx context.Context, query string, headers map[string]string) (value float64, problem string) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	select {
	case s.inFlight <- struct{}{}:
		defer func() { <-s.inFlight }()
	case <-ctx.Done():
		return 0, explain(ctx.Err())
	}
	prometheus, err := s.connect(ctx)
	if err != nil {
		return 0, err.Error()
	}
	answer, warnings, err := prometheus.Query(withHeaders(ctx, headers), query, time.Time{})
	if err != nil {
		return 0, conditions.Shorten(explain(err), maxProblem)
	}
	// Thanos answers with what it has while a store is down, and only a warning says so.
	if i := slices.IndexFunc(warnings, isWarning); i >= 0 {
		return 0, conditions.Shorten("its answer may be incomplete, since it has the warning: "+warnings[i], maxProblem)
	}
	return number(answer)
}

// isWarning is false for the hints on a query's style, which some servers list among the warnings.
func isWarning(annotation string) bool { return !strings.HasPrefix(annotation, "PromQL info:") }

func number(answer model.Value) (value float64, problem string) {
	switch answer := answer.(type) {
	case *model.Scalar:
		value = float64(answer.Value)
	case model.Vector:
		switch {
		case len(answer) == 0:
			return 0, "it has no data; check its labels, or end it with `or vector(0)` if no data is a pass"
		case len(answer) > 1:
			return 0, fmt.Sprintf("it gives %d series, and must give one; put sum() or max() around it", len(answer))
		case answer[0].Histogram != nil:
			return 0, "it gives a histogram, and must give one number; put histogram_quantile() around it"
		}
		value = float64(answer[0].Value)
	default:
		return 0, "it gives a range or a string, and must give one number"
	}
	if math.IsNaN(value) {
		return 0, "its value is NaN, as after a division by zero"
	}
	return value, ""
}

// explain leaves out addresses, and any body that is not Prometheus's own error, since tenants read it.
func explain(err error) string {
	if answer, ok := errors.AsType[*promv1.Error](err); ok && answer.Type != promv1.ErrBadResponse {
		return "Prometheus answers with an error: " + answer.Msg
	} else if ok {
		return "the answer is not from Prometheus's query API; check prometheus.url"
	}
	if errors.Is(err, plainhttp.ErrCredentials) {
		return plainhttp.ErrCredentials.Error() + "; give prometheus.url an https:// address that does not redirect " +
			"to http://, or remove prometheus.secretRef"
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return "its answer is over 1 MiB, and must be one number; put sum() or max() around it"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("Prometheus gave no answer within %s", queryTimeout)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "the name of the Prometheus server cannot be resolved: " + lookup.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if connection, ok := errors.AsType[*net.OpError](err); ok {
		err = connection.Err
	}
	return "Prometheus cannot be reached: " + err.Error()
}

func (s *server) connect(ctx context.Context) (promv1.API, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.expires) {
		return s.api, nil
	}
	var secret corev1.Secret
	if s.Secret != "" {
		err := s.secrets.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: s.Secret}, &secret)
		if apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("its Secret %s does not exist; create it in the operator's namespace, %s",
				s.Secret, s.namespace)
		} else if err != nil {
			return nil, fmt.Errorf("its Secret %s cannot be read: %w", s.Secret, err)
		}
	}
	address, err := url.Parse(s.URL)
	if err != nil {
		return nil, errors.New("prometheus.url is not an address")
	}
	transport, closeIdle, err := source.Transport(secret.Data, address.Host)
	if err != nil {
		return nil, fmt.Errorf("its Secret %s, which is read like a source's, cannot be used: %w", s.Secret, err)
	}
	transport = limited{headerTransport{next: transport, host: address.Host}}
	connection, err := api.NewClient(api.Config{Address: s.URL, RoundTripper: transport})
	if err != nil {
		return nil, err
	}
	s.closeIdle()
	s.api, s.closeIdle, s.expires = promv1.NewAPI(connection), closeIdle, time.Now().Add(secretLifetime)
	return s.api, nil
}

// limited bounds the answers, which Prometheus's client reads whole.
type limited struct{ http.RoundTripper }

func (l limited) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
