package queries

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

var world *scenario.World

func TestMain(m *testing.M) { os.Exit(scenario.MainWithoutOperator(m, &world)) }

var owner = inventory.Owner{Class: "example", Namespace: "a"}

// fixture is a Runner that reads Secrets from a real API server.
type fixture struct {
	*scenario.Case
	runner *Runner
	woken  chan inventory.Owner
}

func newFixture(t *testing.T, name string) fixture {
	t.Parallel()
	f := fixture{Case: world.Case(t, name), woken: make(chan inventory.Owner, 1)}
	f.runner = &Runner{
		Secrets: f.Client, Namespace: testcluster.OperatorNamespace, Clock: clock.RealClock{},
		Wake: func(owner inventory.Owner) {
			select {
			case f.woken <- owner:
			default:
			}
		},
	}
	return f
}

func (f fixture) serve(start func(http.Handler) *httptest.Server, handler http.HandlerFunc) *httptest.Server {
	server := start(handler)
	f.T.Cleanup(server.Close)
	return server
}

func jobAt(url string, queries ...string) checks.Job {
	return checks.Job{Endpoint: checks.Endpoint{URL: url}, Interval: 10 * time.Millisecond, Queries: queries}
}

// first gives the earliest sample that is still kept of a job's first query.
func (f fixture) first(job checks.Job) (sample checks.Sample) {
	f.T.Helper()
	defer f.runner.Release(owner)
	f.Eventually(func() error {
		samples := f.runner.Read(f.T.Context(), owner, job).Samples[job.Queries[0]]
		if len(samples) == 0 {
			return fmt.Errorf("no sample of %q", job.Queries[0])
		}
		sample = samples[0]
		return nil
	})
	return sample
}

func result(kind, content string) string {
	return fmt.Sprintf(`{"status": "success", "data": {"resultType": %q, "result": %s}}`, kind, content)
}

func scalar(value any) string { return result("scalar", fmt.Sprintf(`[1, "%v"]`, value)) }

func annotated(answer, annotations string) string { return "{" + annotations + ", " + answer[1:] }

func TestAnAnswerGivesOneNumberOrSaysWhyNot(t *testing.T) {
	f := newFixture(t, "answers")
	const series = `{"metric": {}, "value": [1, "0.5"]}`
	const histogram = `{"metric": {}, "histogram": [1, {"count": "1", "sum": "1"}]}`
	const refusal = `{"status": "error", "errorType": "bad_data", "error": "parse error"}`
	cases := map[string]struct {
		code    int
		body    string
		value   float64
		problem string
	}{
		"a scalar":     {200, scalar(3), 3, ""},
		"one series":   {200, result("vector", "["+series+"]"), 0.5, ""},
		"no series":    {200, result("vector", "[]"), 0, "it has no data"},
		"two series":   {200, result("vector", "["+series+","+series+"]"), 0, "it gives 2 series"},
		"a histogram":  {200, result("vector", "["+histogram+"]"), 0, "it gives a histogram"},
		"a range":      {200, result("matrix", "[]"), 0, "it gives a range"},
		"NaN":          {200, scalar("NaN"), 0, "NaN"},
		"a refusal":    {400, refusal, 0, "Prometheus answers with an error: parse error"},
		"another page": {200, "<html>private</html>", 0, "not from Prometheus's query API"},
		"a proxy":      {502, "private", 0, "502"},
		"too much":     {200, strings.Repeat(" ", maxAnswerBytes) + scalar(1), 0, "over 1 MiB"},
		"a warning": {
			200, annotated(scalar(3), `"warnings": ["PromQL info: a hint", "store down"]`), 0, "warning: store down",
		},
		"a warning and no series": {200, annotated(result("vector", "[]"), `"warnings": ["down"]`), 0, "warning: down"},
		"only hints": {
			200, annotated(scalar(3), `"warnings": ["PromQL info: a hint"], "infos": ["another"]`), 3, "",
		},
	}
	server := f.serve(httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		c := cases[r.FormValue("query")]
		w.WriteHeader(c.code)
		_, _ = io.WriteString(w, c.body)
	})
	for name, c := range cases {
		got := f.first(jobAt(server.URL, name))
		if got.Value != c.value || (got.Problem == "") != (c.problem == "") || got.At.IsZero() ||
			!strings.Contains(got.Problem, c.problem) || strings.Contains(got.Problem, "private") {
			t.Errorf("%s: got %+v, want %v and %q", name, got, c.value, c.problem)
		}
	}
}

func TestEachJobSendsItsOwnHeadersAndOnlyToItsServer(t *testing.T) {
	f := newFixture(t, "headers")
	echo := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, scalar(cmp.Or(r.Header.Get("X-Scope-OrgID"), "-1")))
	}
	elsewhere := f.serve(httptest.NewServer, echo)
	server := f.serve(httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.FormValue("query"); {
		case query == "moved away":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case query == "moved here" && r.URL.Path != "/here":
			http.Redirect(w, r, "/here", http.StatusTemporaryRedirect)
		default:
			echo(w, r)
		}
	})
	jobOf := func(organization, query string) checks.Job {
		job := jobAt(server.URL, query)
		job.Headers = map[string]string{"X-Scope-OrgID": organization}
		return job
	}
	// This job keeps the server's client in use, so that all the others share it.
	neighbor := inventory.Owner{Class: "example", Namespace: "b"}
	f.runner.Read(t.Context(), neighbor, jobOf("7", "up"))
	defer f.runner.Release(neighbor)

	for name, c := range map[string]struct {
		job  checks.Job
		want float64
	}{
		"its own":                  {jobOf("1", "up"), 1},
		"none":                     {jobAt(server.URL, "up"), -1},
		"redirected on the server": {jobOf("2", "moved here"), 2},
		"redirected to another":    {jobOf("3", "moved away"), -1},
	} {
		if got := f.first(c.job); got.Value != c.want || got.Problem != "" {
			t.Errorf("%s: got %+v, want %v", name, got, c.want)
		}
	}
}

func TestAServerThatHangsUpIsNotNamed(t *testing.T) {
	f := newFixture(t, "hangs-up")
	server := f.serve(httptest.NewServer, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	got := f.first(jobAt(server.URL, "up")).Problem
	if !strings.Contains(got, "cannot be reached") || strings.Contains(got, "127.0.0.1") {
		t.Errorf("got %q", got)
	}
}

func TestEachRoundWakesAndOnlyTheLatestSamplesAreKept(t *testing.T) {
	f := newFixture(t, "rounds")
	values := make(chan int)
	server := f.serve(httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm() // Only once the body is read does the server notice a client that leaves.
		select {
		case value := <-values:
			_, _ = io.WriteString(w, scalar(value))
		case <-r.Context().Done():
		}
	})
	// A query that is listed twice is asked once, or the first round would never end.
	job := jobAt(server.URL, "up", "up")
	read := func() (got []float64) {
		for _, sample := range f.runner.Read(t.Context(), owner, job).Samples["up"] {
			got = append(got, sample.Value)
		}
		return got
	}
	for round, want := range []string{"[]", "[0]", "[0 1]", "[1 2]"} {
		if got := fmt.Sprint(read()); got != want {
			t.Errorf("before round %d: got %s, want %s", round, got, want)
		}
		values <- round
		if woken := <-f.woken; woken != owner {
			t.Errorf("woke %v", woken)
		}
	}
	job.Since = time.Unix(1, 0)
	if got := read(); len(got) > 0 {
		t.Errorf("a new start begins with %v", got)
	}
}

func TestRequestsAreBoundedAndEndWithTheirJob(t *testing.T) {
	f := newFixture(t, "bounded")
	var open, arrived atomic.Int32
	hanging := f.serve(httptest.NewServer, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		arrived.Add(1)
		open.Add(1)
		defer open.Add(-1)
		<-r.Context().Done()
	})
	awaitOpen := func(want int32) {
		f.Eventually(func() error {
			if got := open.Load(); got != want {
				return fmt.Errorf("%d requests are open, want %d", got, want)
			}
			return nil
		})
	}
	tenant := func(i int) inventory.Owner { return inventory.Owner{Class: "example", Namespace: fmt.Sprint(i)} }
	for i := range 3 * maxInFlight {
		f.runner.Read(t.Context(), tenant(i), jobAt(hanging.URL, "up"))
	}
	awaitOpen(maxInFlight)

	healthy := f.serve(httptest.NewServer, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, scalar(1))
	})
	if got := f.first(jobAt(healthy.URL, "up")); got.Value != 1 || arrived.Load() != maxInFlight {
		t.Errorf("another server gives %+v, and %d requests hang", got, arrived.Load())
	}

	for i := range 3 * maxInFlight {
		f.runner.Release(tenant(i))
	}
	awaitOpen(0)
	if len(f.runner.jobs)+len(f.runner.servers) > 0 {
		t.Errorf("%d jobs and %d servers are left", len(f.runner.jobs), len(f.runner.servers))
	}
}

func TestASecretIsUsedOnceItExistsAndOnlyOverHTTPS(t *testing.T) {
	f := newFixture(t, "secret")
	secure := f.serve(httptest.NewTLSServer, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, scalar(1))
	})
	plain := f.serve(httptest.NewServer, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a request went out over HTTP, with %q", r.Header.Get("Authorization"))
	})
	job := jobAt(secure.URL, "up")
	job.Secret = f.Name
	if got := f.first(job).Problem; !strings.Contains(got, "its Secret secret does not exist") {
		t.Errorf("got %q", got)
	}

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: CLASS, namespace: %s},
  stringData: {token: sesame, ca.crt: %q}}`, testcluster.OperatorNamespace, ca))
	if got := f.first(job); got.Value != 1 || got.Problem != "" {
		t.Errorf("got %+v", got)
	}

	job.URL = plain.URL
	if got := f.first(job).Problem; !strings.Contains(got, "give prometheus.url an https:// address") {
		t.Errorf("got %q", got)
	}
}
