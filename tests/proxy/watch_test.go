package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
)

func (x *tenant) listVersion() string {
	x.Helper()
	return x.get(http.StatusOK, configMaps).Metadata.ResourceVersion
}

func TestAWatchHasTheEventsOfBothNamespaces(t *testing.T) {
	x := parallel(t)
	version := x.listVersion()
	watches := []*watcher{
		x.watch(watchFrom + version),
		x.watch("/api/v1/watch/configmaps?labelSelector=test&resourceVersion=" + version),
		x.watch(watchFrom+version, "Accept", asTable),
		x.watch(watchFrom+version, "Accept", asMetadata),
		x.watch(watchFrom+version, "Accept", "application/vnd.kubernetes.protobuf;stream=watch"),
	}
	expect := func(want, version string) {
		t.Helper()
		var kinds []string
		for _, w := range watches {
			e := w.expect(want)
			kinds = append(kinds, e.Object.Kind)
			if version != "" && e.version() != version {
				t.Errorf("%s has the version %s, want %s", e, e.version(), version)
			}
		}
		x.expect("the kinds", kinds, "ConfigMap", "ConfigMap", "Table", "PartialObjectMetadata", "ConfigMap")
	}
	x.put(x.c, "c1", 0)
	expect("ADDED b1", x.put(x.b, "b1", 0))
	expect("ADDED a1", x.put(x.a, "a1", 900<<10))
	x.kubectl("", "label configmap b1 test- -n "+x.b)
	expect("DELETED b1", "")
}

func TestAWatchResumesEachNamespaceWhereItWas(t *testing.T) {
	t.Parallel()
	x := newTenant(t)
	link := x.startWithLink()
	w := x.watch(watchFrom + x.listVersion())
	link.delay("", x.a)
	x.put(x.a, "earlier", 0)
	x.put(x.b, "later", 0)
	last := w.expect("ADDED later").version()
	link.cut(x.a)
	x.expect("events after one part has ended", w.rest())

	x.restart()
	w = x.watch(watchFrom + last)
	last = w.expect("ADDED earlier").version()
	// This version is lower than the one before, and that event must not come again.
	w = x.watch(watchFrom + last)
	x.put(x.b, "last", 0)
	w.expect("ADDED last")
}

func TestAVersionWithTwoPositionsIsGoneIfTheyDiffer(t *testing.T) {
	t.Parallel()
	x := newTenant(t)
	link := x.startWithLink()
	version := x.listVersion()
	slow, fast := x.watch(watchFrom+version, clientHeader, "slow"), x.watch(watchFrom+version)
	link.delay("slow", x.a)
	x.put(x.a, "missed", 0)
	fast.expect("ADDED missed")
	shared := x.put(x.b, "shared", 0)
	fast.expect("ADDED shared")
	slow.expect("ADDED shared")
	x.watch(watchFrom + shared).expectGone()
}

func TestAnUnknownVersionIsGone(t *testing.T) {
	x := parallel(t)
	x.watch(watchFrom + x.put(x.a, "a1", 0)).expectGone()
	x.watch(watchFrom + "text").expectGone()
	x.watch(configMaps + "=other&watch=true&resourceVersion=" + x.listVersion()).expectGone()
}

func TestAWatchWithoutAVersionResumesOnlyOnceItsPositionsAreKnown(t *testing.T) {
	x := parallel(t)
	x.put(x.a, "a1", 0)
	w := x.watch(watchFrom)
	x.watch(watchFrom + w.expect("ADDED a1").version()).expectGone()

	x.put(x.b, "b1", 0)
	w.expect("ADDED b1")
	x.kubectl("", "annotate configmap a1 changed=yes -n "+x.a)
	w.expect("MODIFIED a1")
	x.kubectl("", "annotate configmap b1 changed=yes -n "+x.b)
	resumed := x.watch(watchFrom + w.expect("MODIFIED b1").version())
	x.put(x.a, "a2", 0)
	resumed.expect("ADDED a2")
}

func TestInitialEventsEndWithOneBookmark(t *testing.T) {
	x := parallel(t)
	if !x.sendsInitialEvents() {
		// The refusal is what makes a client list instead.
		x.get(http.StatusUnprocessableEntity, configMaps+initialEvents)
		t.Skip("this API server sends no initial events")
	}
	x.fill()
	for i, accept := range []string{"application/json", asMetadata, asTable} {
		w := x.watch(configMaps+initialEvents, "Accept", accept)
		var initial []string
		e := w.next()
		for ; e.Type == "ADDED"; e = w.next() {
			initial = append(initial, strings.TrimPrefix(e.String(), "ADDED "))
		}
		x.expect(accept, slices.Sorted(slices.Values(initial)), "a1", "a2", "b1", "b2")
		marked := e.Object
		if len(marked.Rows) > 0 {
			marked = marked.Rows[0].Object
		}
		if e.Type != "BOOKMARK" || marked.Metadata.Annotations[metav1.InitialEventsAnnotationKey] != "true" {
			t.Fatalf("%s: the initial events end with %+v", accept, e)
		}
		name := fmt.Sprint("live", i)
		x.put(x.b, name, 0)
		live := w.next()
		for live.Type == "BOOKMARK" {
			if len(live.Object.Metadata.Annotations) > 0 {
				t.Errorf("%s: a later bookmark is marked too: %+v", accept, live)
			}
			live = w.next()
		}
		x.expect("the first live event", []string{live.String()}, "ADDED "+name)
		x.watch(watchFrom + e.version()).expect("ADDED " + name)
		x.check(admin.CoreV1().ConfigMaps(x.b).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
}

// The API server sends a bookmark two seconds before a watch times out.
func TestBookmarksComeOnlyIfAskedFor(t *testing.T) {
	x := parallel(t)
	path := watchFrom + x.listVersion() + "&timeoutSeconds=5"
	asked, unasked := x.watch(path+"&allowWatchBookmarks=true"), x.watch(path)
	x.put(x.c, "moves-the-version-on", 0)
	bookmark := asked.expect("BOOKMARK")
	x.expect("events without allowWatchBookmarks", unasked.rest())

	x.put(x.a, "a1", 0)
	x.watch(watchFrom + bookmark.version()).expect("ADDED a1")
}

func TestAStalledWatchStallsNoOther(t *testing.T) {
	x := parallel(t)
	version := x.listVersion()
	stalled, live := x.watch(watchFrom+version), x.watch(watchFrom+version)
	// This is more than the client's own window of 4 MiB.
	var names []string
	for i := range 8 {
		names = append(names, fmt.Sprint("ADDED large", i))
		x.put(x.a, fmt.Sprint("large", i), 900<<10)
		live.expect(names[i])
	}
	x.expect("a list meanwhile", x.get(http.StatusOK, configMaps+"=large0").names(), "large0")
	for _, name := range names {
		stalled.expect(name)
	}
}

func TestSharedInformersSync(t *testing.T) {
	x := parallel(t)
	x.fill()
	factory := informers.NewSharedInformerFactory(x.client, 0)
	maps, namespaces := factory.Core().V1().ConfigMaps().Lister(), factory.Core().V1().Namespaces().Lister()
	volumes := factory.Core().V1().PersistentVolumes().Informer()
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	x.put(x.b, "b3", 0)
	selector, err := labels.Parse(ours)
	x.check(err)
	x.eventually("the informers have five ConfigMaps, two Namespaces and no volume", func() bool {
		found, _ := maps.List(selector)
		own, _ := namespaces.List(labels.Everything())
		return len(found) == 5 && len(own) == 2 && volumes.HasSynced()
	})
}

// sendsInitialEvents asks the API server itself, because older ones refuse such a watch.
func (x *tenant) sendsInitialEvents() bool {
	x.Helper()
	err := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().RESTClient().Get().
		RequestURI(configMaps + initialEvents + "&timeoutSeconds=1").Do(x.Context()).Error()
	return !apierrors.IsInvalid(err)
}
