package merge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/stagger-operator/stagger/operator/internal/proxy/jsonscan"
	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func newRequest(t interface{ Fatal(...any) }, target string) *Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	info, err := wire.Parse(r)
	must(t, err)
	request, err := NewRequest(r, info, []Part{{Namespace: "a"}, {Namespace: "b"}})
	must(t, err)
	return request
}

func TestJSONAccept(t *testing.T) {
	for accept, want := range map[string]string{
		"":    "application/json",
		"(":   "application/json",
		"*/*": "application/json",
		"application/vnd.kubernetes.protobuf, application/json;pretty=true": "application/json",
		"application/cbor;v=v1;as=Table;g=meta.k8s.io, application/json;q=0.9": "application/json;as=Table;" +
			"g=meta.k8s.io;v=v1,application/json;q=0.9",
	} {
		if got := jsonAccept([]string{accept}); got != want {
			t.Errorf("%q: got %q, want %q", accept, got, want)
		}
	}
}

func TestTheOrderOfASelectorsTermsDoesNotMatter(t *testing.T) {
	one := newRequest(t, "/api/v1/pods?labelSelector=a=1,b=2&fieldSelector=c=3,d=4")
	other := newRequest(t, "/api/v1/watch/pods?labelSelector=b=2,a=1&fieldSelector=d=4,c=3")
	if one.key() != other.key() || one.key() == newRequest(t, "/api/v1/pods?labelSelector=a=1,b=2").key() {
		t.Error("keys must differ exactly where the selections do")
	}
}

func FuzzContinueToken(f *testing.F) {
	r := newRequest(f, "/api/v1/pods")
	f.Add(r.encodeCursor(cursor{part: 1, version: "12"}))
	f.Add(r.encodeCursor(cursor{version: "12", upstream: "eyJ2IjoibWV0YSJ9"}))
	f.Add("bnVsbA")
	f.Fuzz(func(t *testing.T, token string) {
		at, err := r.decodeCursor(token)
		if err != nil {
			if code := wire.Status(err).Code; code != http.StatusBadRequest {
				t.Fatalf("a bad token gives %d", code)
			}
			return
		}
		if again, err := r.decodeCursor(r.encodeCursor(at)); err != nil || again != at || at == (cursor{}) {
			t.Fatalf("%+v came back as %+v, with the error %v", at, again, err)
		}
	})
}

func TestJoinedListsHaveEveryItemOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out bytes.Buffer
		writer, key := newListWriter(&out), rapid.SampledFrom([]string{"items", "rows"}).Draw(t, "key")
		var want []string
		for part := range rapid.IntRange(1, 3).Draw(t, "parts") {
			items := rapid.SliceOf(rapid.String()).Draw(t, "items")
			want = append(want, items...)
			if len(items) == 0 && rapid.Bool().Draw(t, "null") {
				items = nil
			}
			encoded, err := json.Marshal(items)
			must(t, err)
			fields := rapid.Permutation([]string{`"kind": "List"`, fmt.Sprintf(`%q: %s`, key, encoded),
				fmt.Sprintf(`"metadata": {"continue": "%d"}`, part)}).Draw(t, "fields")
			metadata, err := writer.copyPart(strings.NewReader("{" + strings.Join(fields, ",") + "}\n"))
			if err != nil || metadata.Continue != fmt.Sprint(part) {
				t.Fatalf("got %+v and the error %v", metadata, err)
			}
		}
		must(t, writer.finish(metav1.ListMeta{ResourceVersion: "7"}))
		var got struct {
			Kind        string
			Metadata    metav1.ListMeta
			Items, Rows []string
		}
		must(t, json.Unmarshal(out.Bytes(), &got))
		if got.Kind != "List" || got.Metadata.ResourceVersion != "7" || got.Metadata.Continue != "" ||
			!slices.Equal(append(got.Items, got.Rows...), want) {
			t.Fatalf("got %s, want the items %q", &out, want)
		}
	})
}

// watchClient is a client of the stream, whose parts a test feeds in any order that it likes.
type watchClient struct {
	stream *stream
	out    *httptest.ResponseRecorder
	// read is the version up to which the stream has read each part, and has that up to which the client has it.
	read, has [2]uint64
	last      uint64
}

// Clients with the same selectors read, lose what was last sent, and resume. None ever skips or repeats an event.
func TestClientsGetEachEventOnce(t *testing.T) {
	dir, run := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		run++
		store, err := positions.Open(filepath.Join(dir, fmt.Sprint(run)), rapid.IntRange(2, 30).Draw(t, "ring"))
		must(t, err)
		defer store.Close()
		request := newRequest(t, "/api/v1/pods?watch=true&allowWatchBookmarks=true")
		// history has, for each version, the part with an event. 2 is a write that is in neither.
		history := []uint64{2, 2}
		next := func(part int, after uint64) uint64 {
			if i := slices.Index(history[after+1:], uint64(part)); i >= 0 {
				return after + 1 + uint64(i)
			}
			return 0
		}
		list := func(c *watchClient) {
			now := uint64(len(history) - 1)
			must(t, store.Record(request.key(), now, []positions.Range{{Low: now, High: now}, {Low: now, High: now}}))
			*c = watchClient{has: [2]uint64{now, now}, last: now}
		}
		resume := func(c *watchClient) {
			ranges, found := store.Lookup(request.key(), c.last, 2)
			if !found {
				list(c)
				return
			}
			c.out = httptest.NewRecorder()
			c.stream = newStream(c.out, request, store)
			c.stream.progress = progress{ranges: ranges, delivered: c.last}
			c.read = [2]uint64{ranges[0].Low, ranges[1].Low}
		}
		clients := []*watchClient{{}, {}, {}}
		for _, c := range clients {
			list(c)
		}

		for range 150 {
			c, part := rapid.SampledFrom(clients).Draw(t, "client"), rapid.IntRange(0, 1).Draw(t, "part")
			step := rapid.SampledFrom([]string{"read", "write", "read", "read", "lose", "cut"}).Draw(t, "step")
			if step == "write" {
				history = append(history, rapid.Uint64Range(0, 2).Draw(t, "written"))
				continue
			}
			if step == "cut" || c.stream == nil {
				resume(c)
				continue
			}
			eventType, version := "MODIFIED", next(part, c.read[part])
			if version == 0 {
				eventType, version = "BOOKMARK", uint64(len(history)-1)
			}
			c.read[part] = version
			data := strings.Repeat("x", rapid.SampledFrom([]int{0, 0, maxHeldEvent + 999}).Draw(t, "size"))
			_, _ = c.stream.copyEvent(part, jsonscan.New(strings.NewReader(fmt.Sprintf(
				`{"type": %q, "object": {"data": %q, "metadata": {"resourceVersion": "%d"}}}`,
				eventType, data, version)), 512))
			if step == "lose" {
				resume(c)
				continue
			}
			if c.out.Body.Len() == 0 {
				continue
			}

			var sent struct {
				Type   string
				Object struct{ Metadata metav1.ListMeta }
			}
			must(t, json.Unmarshal(c.out.Body.Next(c.out.Body.Len()), &sent))
			c.last = parseVersion(sent.Object.Metadata.ResourceVersion)
			switch sent.Type {
			case "ERROR":
				list(c)
			case "BOOKMARK":
				for part, has := range c.has {
					if missing := next(part, has); missing != 0 && missing <= c.last {
						t.Fatalf("the bookmark %d came before the event %d", c.last, missing)
					}
				}
			default:
				if want := next(part, c.has[part]); c.last != want {
					t.Fatalf("got the event %d, want %d", c.last, want)
				}
				c.has[part] = c.last
			}
		}
	})
}
