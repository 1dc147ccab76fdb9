package proxy_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	configMaps    = "/api/v1/configmaps?labelSelector=" + ours
	watchFrom     = configMaps + "&watch=true&resourceVersion="
	initialEvents = "&watch=true&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan"

	asTable        = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json"
	asMetadataList = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	asMetadata     = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
)

// document has the fields that the tests read of objects, lists, Tables and Statuses.
type document struct {
	Kind, APIVersion string
	Metadata         struct {
		Name, ResourceVersion, Continue string
		Annotations                     map[string]string
		RemainingItemCount              *int64
	}
	Items             []document
	Rows              []struct{ Object document }
	ColumnDefinitions []metav1.TableColumnDefinition
	Data              map[string]any
	Code              int
	Message           string
}

func (d document) names() []string {
	var names []string
	for _, item := range d.Items {
		names = append(names, item.Metadata.Name)
	}
	for _, row := range d.Rows {
		names = append(names, row.Object.Metadata.Name)
	}
	return names
}

// send makes a request through the proxy. The headers are pairs of a name and a value.
func (x *tenant) send(method, path, body string, headers ...string) *http.Response {
	x.Helper()
	ctx, cancel := context.WithTimeout(x.Context(), patience)
	x.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, x.config.Host+path, strings.NewReader(body))
	x.check(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := x.http.Do(request)
	x.check(err)
	return response
}

// get fails the test unless the answer has the code.
func (x *tenant) get(code int, path string, headers ...string) document {
	x.Helper()
	response := x.send(http.MethodGet, path, "", headers...)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	x.check(err)
	if response.StatusCode != code {
		x.Fatalf("GET %s: got %d, want %d: %.500s", path, response.StatusCode, code, body)
	}
	var d document
	if response.Header.Get("Content-Type") == "application/json" {
		x.check(json.Unmarshal(body, &d))
	}
	return d
}

type event struct {
	Type   string
	Object document
}

func (e event) String() string {
	return strings.Join(strings.Fields(e.Type+" "+e.Object.Metadata.Name+strings.Join(e.Object.names(), "")), " ")
}

func (e event) version() string { return e.Object.Metadata.ResourceVersion }

type watcher struct {
	x       *tenant
	body    io.ReadCloser
	decoder *json.Decoder
}

func (x *tenant) watch(path string, headers ...string) *watcher {
	x.Helper()
	response := x.send(http.MethodGet, path, "", headers...) //nolint:bodyclose // It ends with the test.
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		x.Fatalf("GET %s: got %d: %s", path, response.StatusCode, body)
	}
	return &watcher{x: x, body: response.Body, decoder: json.NewDecoder(response.Body)}
}

func (w *watcher) next() event {
	w.x.Helper()
	var e event
	w.x.check(w.decoder.Decode(&e))
	return e
}

// expect reads one event, such as "ADDED one".
func (w *watcher) expect(want string) event {
	w.x.Helper()
	e := w.next()
	if e.String() != want {
		w.x.Fatalf("got the event %q, want %q. %s", e, want, e.Object.Message)
	}
	return e
}

// rest reads to the watch's orderly end.
func (w *watcher) rest() []string {
	w.x.Helper()
	var events []string
	for {
		var e event
		err := w.decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			return events
		}
		w.x.check(err)
		events = append(events, e.String())
	}
}

func (w *watcher) expectGone() {
	w.x.Helper()
	if e := w.expect("ERROR"); e.Object.Code != http.StatusGone || e.Object.Kind != "Status" {
		w.x.Errorf("got %+v, want a Status with the code 410", e.Object)
	}
	w.x.expect("events after the error", w.rest())
}
