package merge

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

const (
	// emptyVersion is the version of a kind that never changes. Clients give 0 a meaning of its own.
	emptyVersion = "1"
	// defaultWatchTimeout is the API server's shortest. The client's next watch finds out if the kind has changed.
	defaultWatchTimeout = 30 * time.Minute
)

// EmptyList answers a list of no parts.
func EmptyList(w http.ResponseWriter, r *Request, kind string) {
	form := r.form(kind)
	metadata := metav1.ListMeta{ResourceVersion: emptyVersion}
	if form.Kind == "Table" {
		wire.WriteJSON(w, http.StatusOK, metav1.Table{TypeMeta: form, ListMeta: metadata, Rows: []metav1.TableRow{},
			ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}})
		return
	}
	form.Kind += "List"
	wire.WriteJSON(w, http.StatusOK, metav1.PartialObjectMetadataList{TypeMeta: form, ListMeta: metadata,
		Items: []metav1.PartialObjectMetadata{}})
}

// EmptyWatch answers a watch of no parts, and returns when it times out.
func EmptyWatch(ctx context.Context, w http.ResponseWriter, r *Request, kind string) {
	w.Header().Set("Content-Type", wire.JSON)
	if r.wantsInitialEvents() && r.options.AllowWatchBookmarks {
		_, _ = w.Write(encodeEvent(watch.Bookmark, initialEventsEnd(r.form(kind))))
	}
	_ = http.NewResponseController(w).Flush() // If the client has gone, the context ends.

	timeout := defaultWatchTimeout
	if seconds := r.options.TimeoutSeconds; seconds != nil && *seconds > 0 {
		timeout = time.Duration(min(*seconds, 1<<31)) * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	<-ctx.Done()
}

// form is the type of one object in the answer.
func (r *Request) form(kind string) metav1.TypeMeta {
	form := acceptedForm(r.header.Get("Accept"))
	if form.Kind == "" {
		return metav1.TypeMeta{Kind: kind, APIVersion: r.resource.GroupVersion().String()}
	}
	form.Kind = strings.TrimSuffix(form.Kind, "List")
	return form
}

func initialEventsEnd(form metav1.TypeMeta) any {
	object := &metav1.PartialObjectMetadata{TypeMeta: form, ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: emptyVersion, Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}}
	if form.Kind != "Table" {
		return object
	}
	// A Table has no annotations, so the API server puts them on the object of its only row.
	object.Kind = "PartialObjectMetadata"
	row := metav1.TableRow{Cells: []any{""}}
	row.Object.Object = object
	return metav1.Table{TypeMeta: form, ListMeta: metav1.ListMeta{ResourceVersion: emptyVersion},
		Rows: []metav1.TableRow{row}}
}

func encodeEvent(eventType watch.EventType, object any) []byte {
	data, _ := json.Marshal(struct { // The API's own types always encode.
		Type   watch.EventType `json:"type"`
		Object any             `json:"object"`
	}{eventType, object})
	return append(data, '\n')
}
