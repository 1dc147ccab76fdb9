// Package apply writes rendered objects to the cluster, and watches them there.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Applier writes objects, and enters the answers in its Index.
type Applier struct {
	*Index
	client client.Client
}

// New gives an Applier for the objects that index watches.
func New(index *Index) *Applier { return &Applier{Index: index, client: index.client} }

// Request is one object to apply.
type Request struct {
	Claim    inventory.Claim
	Entry    inventory.Object
	Manifest *unstructured.Unstructured
	// Live is nil if the object is not known to exist.
	Live    *inventory.Live
	Ignored Ignored
	// Replicas replace a workload's, if set.
	Replicas *int32
	DryRun   bool
}

// Result is an object after an apply.
type Result struct {
	Live *inventory.Live
	// Borrowed is true for somebody else's Namespace, which is used as it is.
	Borrowed bool
}

// UnseenError is returned for a workload of Stagger's that exists although no watch shows it.
// It may have pods, so the caller must plan again.
type UnseenError struct{ Live *inventory.Live }

func (e *UnseenError) Error() string { return fmt.Sprintf("%s exists already", e.Live.Ref) }

// ErrEnding is returned while an object that is to be made anew is still being deleted.
var ErrEnding = errors.New("the object is still being deleted")

// ErrNamespaceEnding is returned for an object that cannot be created until its namespace is gone.
var ErrNamespaceEnding = errors.New("its namespace is being deleted, and is made anew once it is gone")

// createOnly is a resource version that no object has. With it, a server-side apply creates an
// object that is missing and fails on one that exists, which saves a read before each first write.
const createOnly = "1"

// Apply writes one object. An error that another try would only repeat is an *inventory.Refusal.
func (a *Applier) Apply(ctx context.Context, request Request) (Result, error) {
	ref := request.Entry.Ref
	a.Watch(ctx, ref.GVK())
	live := request.Live
	if live == nil {
		if !request.DryRun && request.Entry.Refused == nil {
			if result, err := a.create(ctx, request); !apierrors.IsConflict(err) {
				return result, err
			}
		}
		var err error
		if live, err = a.Lookup(ctx, ref); err != nil {
			return Result{}, err
		} else if live == nil {
			return a.create(ctx, request)
		}
	}

	switch {
	case request.Claim.Covers(request.Entry, live):
	case ref.Key().GroupKind == inventory.Namespace:
		return Result{Live: live, Borrowed: true}, nil
	default:
		return Result{}, request.Claim.Conflict(live)
	}
	switch {
	case request.Live == nil && request.Replicas != nil && !request.DryRun:
		return Result{}, &UnseenError{live}
	case live.Terminating && request.DryRun:
		return Result{Live: live}, nil
	case live.Terminating:
		return a.replace(ctx, request, live)
	}
	result, err := a.update(ctx, request, live)
	if isImmutable(err) && !ref.HoldsData() {
		return a.replace(ctx, request, live)
	}
	return result, asRefusal(ref, err)
}

func (a *Applier) create(ctx context.Context, request Request) (Result, error) {
	manifest := manifestOf(request)
	manifest.SetResourceVersion(createOnly)
	result, err := a.send(ctx, manifest, request.DryRun)
	return result, asRefusal(request.Entry.Ref, err)
}

func (a *Applier) update(ctx context.Context, request Request, live *inventory.Live) (Result, error) {
	manifest := manifestOf(request)
	manifest.SetUID(live.UID)
	if request.Replicas != nil && !request.DryRun {
		// The replicas were worked out from this very state. Its status often moves on meanwhile,
		// which is no reason for a conflict.
		if latest := a.Get(live.Key()); live.OnlyStatusDiffers(latest) {
			live = latest
		}
		manifest.SetResourceVersion(live.ResourceVersion)
	}
	ignored := slices.Concat(request.Ignored, injected[live.Kind])
	if len(ignored) > 0 || (live.Scale != nil && live.Scale.Additions) {
		if err := a.settleWithOthers(ctx, manifest, ignored, request); err != nil {
			return Result{}, err
		}
	}
	return a.send(ctx, manifest, request.DryRun)
}

// settleWithOthers leaves to others the ignored fields that they have set, and takes over their
// additions to a workload, so that the apply removes those.
func (a *Applier) settleWithOthers(ctx context.Context, manifest *unstructured.Unstructured, ignored Ignored, request Request) error {
	live, err := a.Read(ctx, request.Entry.Ref)
	if err != nil {
		return staleIfMissing(err)
	}
	yielded, additions := foreignFields(live, ignored)
	yield(manifest.Object, yielded)
	if request.Replicas != nil {
		setReplicas(manifest, *request.Replicas) // no rule keeps a workload from stopping
	}
	if !request.Entry.IsWorkload() || additions.Empty() || request.DryRun {
		return nil
	}
	entries, err := withAdditionsAsOwn(live, additions)
	if err != nil {
		return err
	}
	version := live.GetResourceVersion()
	if manifest.GetResourceVersion() != "" {
		version = manifest.GetResourceVersion()
	}
	if err := a.patchMetadata(ctx, live, map[string]any{"resourceVersion": version, "managedFields": entries}); err != nil {
		return staleIfMissing(err)
	}
	manifest.SetResourceVersion(live.GetResourceVersion())
	return nil
}

// staleIfMissing keeps an object that vanished under a pass from counting as refused.
func staleIfMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return ErrEnding
	}
	return err
}

// replace deletes an object and makes it anew, once it is known that the new one will be taken.
func (a *Applier) replace(ctx context.Context, request Request, live *inventory.Live) (Result, error) {
	if !live.Terminating {
		// A create is validated before its name is found to be taken.
		if err := a.client.Create(ctx, manifestOf(request), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
			return Result{}, asRefusal(live.Ref, err)
		}
	}
	if request.DryRun {
		return Result{Live: live}, nil
	}
	if err := a.delete(ctx, request.Entry, live); err != nil {
		return Result{}, err
	}
	result, err := a.create(ctx, request)
	if apierrors.IsConflict(err) {
		return Result{}, ErrEnding
	}
	return result, err
}

func manifestOf(request Request) *unstructured.Unstructured {
	manifest := request.Manifest.DeepCopy()
	if request.Replicas != nil {
		setReplicas(manifest, *request.Replicas)
	}
	// Kubernetes fills the rules of an aggregated role, and would fight over an empty list.
	if manifest.GetKind() == "ClusterRole" && manifest.Object["aggregationRule"] != nil {
		delete(manifest.Object, "rules")
	}
	return manifest
}

func setReplicas(manifest *unstructured.Unstructured, replicas int32) {
	if spec, ok := manifest.Object["spec"].(map[string]any); ok {
		spec["replicas"] = int64(replicas)
	}
}

func (a *Applier) send(ctx context.Context, manifest *unstructured.Unstructured, dryRun bool) (Result, error) {
	kind := manifest.GroupVersionKind()
	data, err := manifest.MarshalJSON()
	if err != nil {
		return Result{}, err
	}
	options := []client.PatchOption{client.FieldOwner(FieldManager), client.ForceOwnership}
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	answer := named(inventory.RefOf(manifest))
	err = a.client.Patch(ctx, answer, client.RawPatch(types.ApplyPatchType, data), options...)
	if dryRun && apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
		// A check that kept failing as a passing fault would keep a Context from all its other work.
		err = apierrors.NewBadRequest(err.Error())
	}
	if err != nil || dryRun {
		return Result{}, err
	}
	return Result{Live: a.put(kind, answer)}, nil
}

// named gives an empty object in the form in which its kind is watched.
func named(ref inventory.Ref) client.Object {
	object, _ := emptyOf(ref.GVK())
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object
}

// Lookup reads an object from the API server. It gives nil if there is none.
func (a *Applier) Lookup(ctx context.Context, ref inventory.Ref) (*inventory.Live, error) {
	object := named(ref)
	err := a.client.Get(ctx, client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return reduce(ref.GVK(), object), nil
}

// Read gives a whole object from the API server.
func (a *Applier) Read(ctx context.Context, ref inventory.Ref) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(ref.GVK())
	return object, a.client.Get(ctx, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, object)
}
