package merge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
)

// metricsServer answers as metrics.k8s.io does, which the test cluster lacks: it has no versions and no pages.
type metricsServer struct{}

func (metricsServer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if strings.Contains(r.URL.RawQuery, "resourceVersion") {
		w.WriteHeader(http.StatusBadRequest)
	}
	namespace := strings.Split(r.URL.Path, "/")[5]
	fmt.Fprintf(w, `{"kind": "PodMetricsList", "metadata": {}, "items": ["%s1", "%[1]s2"]}`, namespace)
	return w.Result(), nil
}

func TestAnAPIWithoutVersions(t *testing.T) {
	store, err := positions.Open(filepath.Join(t.TempDir(), "positions"), 4)
	must(t, err)
	defer store.Close()
	merger := &Merger{Transport: metricsServer{}, Positions: store}
	for query, want := range map[string]string{"resourceVersion=0": "[[a1 a2 b1 b2]]", "limit=1": "[[a1 a2] [b1 b2]]"} {
		var pages [][]string
		for token := ""; token != "" || pages == nil; {
			w := httptest.NewRecorder()
			must(t, merger.List(t.Context(), w,
				newRequest(t, "/apis/metrics.k8s.io/v1beta1/pods?"+query+"&continue="+token)))
			var page struct {
				Metadata metav1.ListMeta
				Items    []string
			}
			must(t, json.Unmarshal(w.Body.Bytes(), &page))
			pages, token = append(pages, page.Items), page.Metadata.Continue
		}
		if fmt.Sprint(pages) != want {
			t.Errorf("%s: got %v, want %s", query, pages, want)
		}
	}
}
