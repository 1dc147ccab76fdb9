package state

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/discovery"

	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/renderer"
)

const (
	renderFile = "render.json"
	// maxRenderers bounds the memory of all child processes together. A class has one at a time, so
	// one whose templates never end cannot keep the others waiting.
	maxRenderers = 2
	// failureLifetime is how long a failed render is taken at its word.
	failureLifetime = 10 * time.Second
)

// Renders stores what charts and kustomize bases gave, and renders what is not stored yet.
type Renders struct {
	blobs     *store.Blobs
	discovery discovery.DiscoveryInterface
	renderer  renderer.Renderer

	running singleflight.Group
	slots   chan struct{}
	// turns has a *sync.Mutex for each class.
	turns sync.Map

	mu       sync.Mutex
	failures map[renderKey]renderFailure
}

// NewRenders uses the program stagger-renderer beside the operator's own.
func NewRenders(blobs *store.Blobs, apis discovery.DiscoveryInterface) *Renders {
	return &Renders{blobs: blobs, discovery: apis, slots: make(chan struct{}, maxRenderers), failures: map[renderKey]renderFailure{}}
}

// renderKey names a stored render. Its id is part of the stored format.
type renderKey struct{ class, id string }

func keyOfRender(template entryKey, variantID string) renderKey {
	return renderKey{template.class, template.digest + "-" + template.settings + "-" + inventory.Hash([]string{template.version, variantID})}
}

type renderFailure struct {
	err error
	at  time.Time
	// cluster is the hash of what the chart was told about the cluster.
	cluster string
}

// missingRender is the error for a render that is not stored. It says how to make it.
type missingRender struct {
	key renderKey
	// job has no Cluster yet if it is for the class's own render.
	job func() render.Job
	// accept, if set, may refuse the result before it is stored.
	accept func(*render.Output) error
}

func (*missingRender) Error() string { return "not rendered yet" }

// load gives store.ErrGone for a render that is not stored.
func (r *Renders) load(ctx context.Context, key renderKey) (*render.Output, error) {
	files, err := r.blobs.Load(ctx, key.class, key.id)
	if err != nil {
		return nil, err
	}
	output := &render.Output{}
	return output, json.Unmarshal([]byte(files[renderFile]), output)
}

// knownFailure gives the last refusal of a render, or another error while that is fresh.
func (r *Renders) knownFailure(key renderKey) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	failure := r.failures[key]
	if obstacle, _ := conditions.ObstacleIn(failure.err); obstacle == nil && time.Since(failure.at) > failureLifetime {
		return nil
	}
	return failure.err
}

// create renders and stores, and returns when that is done or has failed.
func (r *Renders) create(ctx context.Context, missing *missingRender) error {
	_, err, _ := r.running.Do(missing.key.class+"."+missing.key.id, func() (any, error) {
		r.mu.Lock()
		last := r.failures[missing.key]
		r.mu.Unlock()
		if time.Since(last.at) < failureLifetime {
			return nil, last.err
		}
		next := r.attempt(ctx, missing, last)
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.failures, missing.key); next.err != nil {
			next.at = time.Now()
			r.failures[missing.key] = next
		}
		return nil, next.err
	})
	return err
}

func (r *Renders) attempt(ctx context.Context, missing *missingRender, last renderFailure) (result renderFailure) {
	key := missing.key
	turn, _ := r.turns.LoadOrStore(key.class, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	if r.blobs.Has(key.class, key.id) {
		return result
	}
	job := missing.job()
	if job.Variant.ID == "" {
		if job.Cluster, result.err = renderer.Discover(r.discovery); result.err != nil {
			return result
		}
	}
	// Only a change to the cluster, such as its upgrade, can lift a refusal.
	result.cluster = inventory.Hash(job.Cluster)
	if obstacle, _ := conditions.ObstacleIn(last.err); obstacle != nil && last.cluster == result.cluster {
		return last
	}
	r.slots <- struct{}{}
	output, err := r.renderer.Render(ctx, job)
	<-r.slots
	if err == nil && missing.accept != nil {
		err = missing.accept(output)
	}
	if err == nil {
		data, _ := json.Marshal(output) // It has just been decoded.
		err = r.blobs.Save(ctx, key.class, key.id, map[string]string{renderFile: string(data)})
	}
	result.err = onOneLine(err)
	return result
}

// onOneLine prepares a refusal that has a line for each problem to be a condition's message.
func onOneLine(err error) error {
	if obstacle, ok := errors.AsType[*conditions.Obstacle](err); ok {
		return &conditions.Obstacle{Reason: obstacle.Reason, Message: strings.ReplaceAll(obstacle.Message, "\n", ". Also, ")}
	}
	return err
}

// collect deletes the renders that were made from a package or from settings, or with an empty
// madeFrom, all of a class's.
func (r *Renders) collect(ctx context.Context, class, madeFrom string) error {
	r.mu.Lock()
	maps.DeleteFunc(r.failures, func(key renderKey, _ renderFailure) bool {
		return key.class == class && strings.Contains(key.id, madeFrom)
	})
	r.mu.Unlock()
	for _, id := range r.blobs.IDs(class) {
		if !strings.Contains(id, madeFrom) {
			continue
		}
		if err := r.blobs.Delete(ctx, class, id); err != nil {
			return err
		}
	}
	return nil
}
