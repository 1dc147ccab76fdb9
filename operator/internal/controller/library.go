package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/pkg/channel"
)

const settingsFile = "settings.json"

// library reads stored packages and settings, and keeps them parsed and compiled.
type library struct {
	packages, settings *store.Blobs
	mapper             meta.RESTMapper

	loading singleflight.Group
	mu      sync.RWMutex
	shelf   map[shelfKey]any
}

// shelfKey names a package by digest, settings by id, or with both and a version, a template.
type shelfKey struct{ class, digest, settings, version string }

func newLibrary(packages, settings *store.Blobs, mapper meta.RESTMapper) *library {
	return &library{packages: packages, settings: settings, mapper: mapper, shelf: map[shelfKey]any{}}
}

func borrow[T any](l *library, key shelfKey, load func() (T, error)) (T, error) {
	l.mu.RLock()
	value, shelved := l.shelf[key]
	l.mu.RUnlock()
	var err error
	if !shelved {
		value, err, _ = l.loading.Do(fmt.Sprint(key), func() (any, error) {
			loaded, err := load()
			if err == nil {
				l.shelve(key, loaded)
			}
			return loaded, err
		})
	}
	typed, _ := value.(T)
	return typed, err
}

func (l *library) shelve(key shelfKey, value any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shelf[key] = value
}

// drop frees what was made from the given package or settings.
func (l *library) drop(class, id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.shelf, func(key shelfKey, _ any) bool { return key.class == class && (key.digest == id || key.settings == id) })
}

func (l *library) addPackage(ctx context.Context, class, digest string, files map[string]string, pkg *channel.Package) error {
	l.shelve(shelfKey{class: class, digest: digest}, pkg)
	return l.packages.Save(ctx, class, digest, files)
}

func (l *library) pkg(ctx context.Context, class, digest string) (*channel.Package, error) {
	return borrow(l, shelfKey{class: class, digest: digest}, func() (*channel.Package, error) {
		files, err := l.packages.Load(ctx, class, digest)
		if err != nil {
			return nil, err
		}
		return channel.ParsePackage(files)
	})
}

// trySettings makes settings usable without storing them.
func (l *library) trySettings(settings render.Settings) {
	l.shelve(shelfKey{class: settings.Class, settings: settings.ID()}, settings)
}

// keepSettings stores settings that the library has, unless they are stored.
func (l *library) keepSettings(ctx context.Context, class, id string) error {
	if l.settings.Has(class, id) {
		return nil
	}
	settings, err := l.settingsOf(ctx, class, id)
	if err != nil {
		return err
	}
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return l.settings.Save(ctx, class, id, map[string]string{settingsFile: string(data)})
}

func (l *library) settingsOf(ctx context.Context, class, id string) (render.Settings, error) {
	return borrow(l, shelfKey{class: class, settings: id}, func() (settings render.Settings, _ error) {
		files, err := l.settings.Load(ctx, class, id)
		if err != nil {
			return settings, err
		}
		return settings, json.Unmarshal([]byte(files[settingsFile]), &settings)
	})
}

// template gives store.ErrGone for a part that is not stored, and an *inventory.Refusal for a
// package that is invalid under the settings.
func (l *library) template(ctx context.Context, class string, revision record.Revision) (*render.Template, error) {
	type compiled struct {
		template *render.Template
		refusal  error
	}
	result, err := borrow(l, shelfKey{class, revision.Digest, revision.Settings, revision.Version}, func() (compiled, error) {
		settings, err := l.settingsOf(ctx, class, revision.Settings)
		if err != nil {
			return compiled{}, err
		}
		pkg, err := l.pkg(ctx, class, revision.Digest)
		if err != nil {
			return compiled{}, err
		}
		var undiscovered error
		template, err := render.Compile(pkg, revision.Version, settings, func(kind schema.GroupKind) bool {
			mapping, err := l.mapper.RESTMapping(kind)
			if err != nil && !meta.IsNoMatchError(err) {
				undiscovered = err
			}
			return err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot
		})
		if err != nil {
			return compiled{refusal: &inventory.Refusal{Reason: v1alpha1.ReasonInvalidPackage, Message: err.Error()}}, undiscovered
		}
		return compiled{template: template}, undiscovered
	})
	if err != nil {
		return nil, err
	}
	return result.template, result.refusal
}

// refusalIn splits an error into a refusal and anything else.
func refusalIn(err error) (*inventory.Refusal, error) {
	if refusal, ok := errors.AsType[*inventory.Refusal](err); ok {
		return refusal, nil
	}
	return nil, err
}
