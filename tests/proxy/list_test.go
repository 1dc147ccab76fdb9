package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// fill puts a1 and a2 in the first namespace, b1 and b2 in the second, and c1 in the third.
func (x *tenant) fill() {
	x.Helper()
	for _, name := range []string{"b2", "c1", "a2", "b1", "a1"} {
		x.put(strings.TrimSuffix(x.a, "a")+name[:1], name, 0)
	}
}

func TestAListHasTheObjectsOfBothNamespaces(t *testing.T) {
	x := parallel(t)
	x.fill()
	for query, want := range map[string][]string{
		"":                   {"a1", "a2", "b1", "b2"},
		"&resourceVersion=0": {"a1", "a2", "b1", "b2"},
		"&pretty=true":       {"a1", "a2", "b1", "b2"},
		"&resourceVersion=2&resourceVersionMatch=NotOlderThan": {"a1", "a2", "b1", "b2"},
		"&resourceVersion=2&limit=10":                          {"a1", "a2", "b1", "b2"},
		url.QueryEscape(" in (a2,b1,c1)"):                      {"a2", "b1"},
		"&fieldSelector=metadata.name=b2":                      {"b2"},
		"&fieldSelector=metadata.namespace=" + x.b:             {"b1", "b2"},
		"&fieldSelector=metadata.namespace!=" + x.b:            {"a1", "a2"},
		"&fieldSelector=metadata.namespace=" + x.c:             nil,
	} {
		list := x.get(http.StatusOK, configMaps+query)
		x.expect(query, list.names(), want...)
		x.expect("the type", []string{list.APIVersion, list.Kind}, "v1", "ConfigMapList")
	}
	x.get(http.StatusBadRequest, configMaps+"&fieldSelector=no.such=field")
	x.get(http.StatusBadRequest, configMaps+"&limit=many")
	x.get(http.StatusForbidden, "/api/v1/namespaces/"+x.c+"/configmaps")
}

func TestAListInEveryForm(t *testing.T) {
	x := parallel(t)
	x.fill()
	for accept, kind := range map[string]string{
		asTable: "Table", asMetadataList: "PartialObjectMetadataList", "*/*": "ConfigMapList",
		"application/cbor": "ConfigMapList", "application/cbor,application/json;q=0.9": "ConfigMapList",
	} {
		list := x.get(http.StatusOK, configMaps, "Accept", accept, "Accept-Encoding", "gzip")
		x.expect(accept, append(list.names(), list.Kind), "a1", "a2", "b1", "b2", kind)
		if (kind == "Table") != (len(list.ColumnDefinitions) > 0) {
			t.Errorf("a %s has the columns %v", kind, list.ColumnDefinitions)
		}
	}
	onlyInSecond := x.get(http.StatusOK, configMaps+"=b1", "Accept", asTable)
	x.expect("a Table whose first part is empty", onlyInSecond.names(), "b1")

	config := rest.CopyConfig(x.config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf
	list, err := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("").List(t.Context(),
		metav1.ListOptions{LabelSelector: ours})
	if err != nil || len(list.Items) != 4 {
		t.Errorf("a client that wants protobuf got %v and the error %v", list, err)
	}
}

func TestPagesAreOneSnapshotAcrossRestarts(t *testing.T) {
	x := parallel(t)
	x.fill()
	for limit, want := range map[int]string{1: "a1|a2|b1|b2", 2: "a1 a2|b1 b2", 3: "a1 a2 b1|b2", 5: "a1 a2 b1 b2"} {
		path := fmt.Sprint(configMaps, "&limit=", limit)
		page := x.get(http.StatusOK, path)
		pages, version := []string{strings.Join(page.names(), " ")}, page.Metadata.ResourceVersion
		x.put(x.b, "b0", 0)
		x.restart()
		for page.Metadata.Continue != "" {
			page = x.get(http.StatusOK, path+"&continue="+page.Metadata.Continue)
			if len(page.Items) > 0 {
				pages = append(pages, strings.Join(page.names(), " "))
			}
			if page.Metadata.ResourceVersion != version || page.Metadata.RemainingItemCount != nil {
				t.Errorf("a page has the metadata %+v, want the version %s and no count", page.Metadata, version)
			}
		}
		x.expect(path, pages, strings.Split(want, "|")...)
		x.watch(watchFrom + version).expect("ADDED b0")
		x.check(admin.CoreV1().ConfigMaps(x.b).Delete(t.Context(), "b0", metav1.DeleteOptions{}))
	}

	token := x.get(http.StatusOK, configMaps+"&limit=1").Metadata.Continue
	x.get(http.StatusBadRequest, configMaps+"&continue="+token[1:])
	x.get(http.StatusBadRequest, configMaps+"&resourceVersion=5&continue="+token)
	x.get(http.StatusBadRequest, "/api/v1/events?continue="+token)
}

func TestAListAtAnExactVersion(t *testing.T) {
	x := parallel(t)
	x.put(x.a, "a1", 0)
	version := x.put(x.b, "b1", 0)
	x.put(x.a, "a2", 0)
	x.put(x.b, "b2", 0)
	list := x.get(http.StatusOK, configMaps+"&resourceVersionMatch=Exact&resourceVersion="+version)
	x.expect("the list", append(list.names(), list.Metadata.ResourceVersion), "a1", "b1", version)
}

// Events have no watch cache, which would outlast the compaction.
func TestAnExpiredListOffersNoWayOn(t *testing.T) {
	x := newTenant(t)
	x.start(cluster.Config)
	for _, name := range []string{"one", "two"} {
		x.kubectl(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Event", "metadata": {"name": %q},
			"involvedObject": {"namespace": %q}}`, name, x.a), "create -f - -n "+x.a)
	}
	first := x.get(http.StatusOK, "/api/v1/events?limit=1")
	x.put(x.c, "later", 0)
	x.compact()
	expired := x.get(http.StatusGone, "/api/v1/events?limit=1&continue="+first.Metadata.Continue)
	x.expect("the token", []string{expired.Metadata.Continue}, "")
	x.watch("/api/v1/events?watch=true&resourceVersion=" + first.Metadata.ResourceVersion).expectGone()
}

func TestARefusalInOneNamespaceFailsTheWholeRequest(t *testing.T) {
	x := parallel(t)
	x.put(x.a, "small", 0)
	x.put(x.a, "large", 900<<10)
	x.start(cluster.Config, "--namespaces="+x.a+","+x.c)
	queries := []string{"=small", "=large", "&watch=true"}
	if x.sendsInitialEvents() {
		queries = append(queries, initialEvents)
	}
	for _, query := range queries {
		if status := x.get(http.StatusForbidden, configMaps+query); !strings.Contains(status.Message, x.c) {
			t.Errorf("%s: the message %q does not name %s", query, status.Message, x.c)
		}
	}
}

func TestAnAnswerThatBreaksOffIsNeverTakenForAWholeOne(t *testing.T) {
	t.Parallel()
	x := newTenant(t)
	x.startWithLink()
	version := x.get(http.StatusOK, configMaps).Metadata.ResourceVersion
	x.put(x.b, "b1", 900<<10)
	x.get(http.StatusServiceUnavailable, configMaps, failHeader, x.b)

	x.put(x.a, "a1", 900<<10)
	for _, path := range []string{configMaps, watchFrom + version} {
		response := x.send(http.MethodGet, path, "", failHeader, x.b)
		if _, err := io.Copy(io.Discard, response.Body); err == nil {
			t.Errorf("%s ended in good order, with the code %d", path, response.StatusCode)
		}
		response.Body.Close()
	}
	whole := x.get(http.StatusOK, configMaps)
	x.expect("without the fault", whole.names(), "a1", "b1")
	if whole.Items[1].Data["data"] != strings.Repeat(`}"\x`, 900<<10/4) {
		t.Error("the data has changed on its way")
	}
}

func TestWithOneNamespaceRequestsAreOnlyRewritten(t *testing.T) {
	t.Parallel()
	x := newTenant(t)
	x.start(cluster.Config, "--namespaces="+x.b)
	version := x.put(x.c, "before", 0)
	x.fill()
	x.expect("the list", x.get(http.StatusOK, configMaps).names(), "b1", "b2")
	x.expect("the namespaces", x.get(http.StatusOK, "/api/v1/namespaces").names(), x.b)
	x.watch(watchFrom + version).expect("ADDED b2")
	x.watch("/api/v1/watch/configmaps?labelSelector=test&resourceVersion=" + version).expect("ADDED b2")

	response := x.send(http.MethodGet, configMaps, "", "Accept", runtime.ContentTypeProtobuf)
	defer response.Body.Close()
	x.expect("the content type", response.Header["Content-Type"], runtime.ContentTypeProtobuf)
}
