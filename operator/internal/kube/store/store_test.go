package store_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	corev1 "k8s.io/api/core/v1"

	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

var world *scenario.World

func TestMain(m *testing.M) { os.Exit(scenario.MainWithoutOperator(m, &world)) }

type watched interface {
	Run(context.Context, client.WithWatch)
	Synced() <-chan struct{}
}

// inNamespace gives a test a namespace of its own, in which it runs the store that build makes.
func inNamespace[S watched](t *testing.T, name string, build func(client.Client) S) (*scenario.Case, S) {
	t.Parallel()
	c := world.Case(t, name)
	c.Must(c.Client.Create(t.Context(), scenario.NamespaceNamed(name)))
	s := build(c.Client)
	go s.Run(t.Context(), c.Client)
	<-s.Synced()
	return c, s
}

type note struct{ Text string }

var owner = inventory.Owner{Class: "example", Namespace: "team-a"}

func records(t *testing.T, name string) (*scenario.Case, *store.Records[note]) {
	return inNamespace(t, name, func(c client.Client) *store.Records[note] {
		return store.NewRecords(c, name, "note", fromV1, func(inventory.Owner, *note, *note) {})
	})
}

func fromV1(data []byte) (*note, error) {
	if len(data) == 0 {
		return nil, errors.New("there is no record")
	}
	return &note{Text: "migrated " + string(data)}, nil
}

func TestARecordOfV1IsMigratedAndSavedAsV2(t *testing.T) {
	c, notes := records(t, "migrated")
	c.Apply(`{apiVersion: v1, kind: ConfigMap, data: {v1.json: old},
  metadata: {name: note.example.team-a, namespace: CLASS, labels: {stagger.dev/record: note}}}`)
	c.Eventually(func() error {
		if got := notes.Load(owner).Value; got == nil || got.Text != "migrated old" {
			return fmt.Errorf("loaded %v", got)
		}
		return nil
	})
	loaded := notes.Load(owner)
	_, err := notes.Save(t.Context(), loaded, loaded.Value)
	c.Must(err)
	var saved corev1.ConfigMap
	c.Must(c.Client.Get(t.Context(), client.ObjectKey{Namespace: c.Name, Name: "note.example.team-a"}, &saved))
	if want := map[string]string{"v2.json": `{"Text":"migrated old"}`}; !maps.Equal(saved.Data, want) {
		t.Errorf("it is saved as %v", saved.Data)
	}
}

// noise is text that cannot be compressed much.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestARecordIsSavedOnlyOverWhatWasLoaded(t *testing.T) {
	c, notes := records(t, "stale")
	first, err := notes.Save(t.Context(), notes.Load(owner), &note{"first"})
	c.Must(err)
	second, err := notes.Save(t.Context(), first, &note{"second"})
	c.Must(err)
	if _, err := notes.Save(t.Context(), first, &note{"stale"}); !apierrors.IsConflict(err) {
		t.Errorf("a stale save gives %v", err)
	}
	if err := notes.Delete(t.Context(), first); !apierrors.IsConflict(err) {
		t.Errorf("a stale deletion gives %v", err)
	}
	if got := notes.Load(owner).Value; got.Text != "second" {
		t.Errorf("loaded %v", got)
	}
	c.Must(notes.Delete(t.Context(), second))
	if notes.Load(owner).Value != nil {
		t.Error("it is still there")
	}
}

func TestADamagedOrUnlabelledRecordCanBeSavedAgain(t *testing.T) {
	c, notes := records(t, "damaged")
	for _, damage := range []string{
		"data: {v2.json: '{'}", "{data: null, binaryData: {v2.json.gz: AAAA}}",
		"{data: null, binaryData: {v1.json.gz: AAAA}}", "metadata: {labels: null}",
	} {
		c.Eventually(func() error {
			_, err := notes.Save(t.Context(), notes.Load(owner), &note{damage})
			return err
		})
		if got := notes.Load(owner).Value; got == nil || got.Text != damage {
			t.Fatalf("loaded %v", got)
		}
		c.Patch(c.Named("v1", "ConfigMap", c.Name, "note.example.team-a"), damage)
		c.Eventually(func() error {
			if notes.Load(owner).Value != nil {
				return errors.New("the record is still read after " + damage)
			}
			return nil
		})
	}
	c.Eventually(func() error {
		_, err := notes.Save(t.Context(), notes.Load(owner), &note{"again"})
		return err
	})
}

func TestALargeRecordIsCompressedOrRefused(t *testing.T) {
	c, notes := records(t, "large")
	for _, text := range []string{strings.Repeat("<", 1<<20), "small again"} {
		_, err := notes.Save(t.Context(), notes.Load(owner), &note{text})
		c.Must(err)
		if notes.Load(owner).Value.Text != text || !store.Fits(note{text}, 0.5) {
			t.Errorf("a record of %d bytes does not come back", len(text))
		}
	}
	huge := &note{noise(2 << 20)}
	_, err := notes.Save(t.Context(), notes.Load(owner), huge)
	if err == nil || !strings.Contains(err.Error(), "more than a ConfigMap can hold") || store.Fits(huge, 1) {
		t.Errorf("saving gives %v", err)
	}
}

func TestABlobComesBackWholeOrNotAtAll(t *testing.T) {
	lost := make(chan string, 10)
	c, blobs := inNamespace(t, "blobs", func(c client.Client) *store.Blobs {
		return store.NewBlobs(c, "blobs", "package", func(class string) { lost <- class })
	})
	files := map[string]string{"large.yaml": noise(2 << 20), "folder/small.yaml": "a: b"}
	expectWhole := func() {
		t.Helper()
		c.Must(blobs.Save(t.Context(), "example", "id", files))
		got, err := blobs.Load(t.Context(), "example", "id")
		if err != nil || !maps.Equal(got, files) || !slices.Equal(blobs.IDs("example"), []string{"id"}) {
			t.Fatalf("loaded %d files: %v", len(got), err)
		}
	}
	expectGone := func() {
		t.Helper()
		_, err := blobs.Load(t.Context(), "example", "id")
		if !errors.Is(err, store.ErrGone) || blobs.Has("example", "id") {
			t.Fatalf("loading gives %v", err)
		}
	}
	expectWhole()
	second := c.Named("v1", "Secret", c.Name, "package.example.id.1")
	c.Delete(second)
	if <-lost != "example" {
		t.Error("the loss is reported for another class")
	}
	expectGone()
	expectWhole()
	c.Patch(second, "metadata: {annotations: {stagger.dev/digest: other}}")
	expectGone()
	expectWhole()
	c.Must(blobs.Delete(t.Context(), "example", "id"))
	expectGone()
}
