package markers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/kinds"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// markedKind carries one kind of one namespace towards its goal, over as many passes as that takes.
type markedKind struct {
	*Reconciler
	namespace string
	goal      *marker.Goal
	goalID    string
	watch     *managedWatch

	// settled is true if the last pass left nothing untried.
	settled bool
	// kindErr is why the kind cannot be watched, and failures why objects cannot be patched, by name.
	kindErr  error
	failures map[string]markFailure
	retry    timing.Retry
	limiters map[string]*rate.Limiter
	// faults counts the passing errors in a row of each object's patch.
	faults map[string]int
	// conflict is the message about the last marker that something kept resetting. It is reported
	// until calmAt, because each retry succeeds for a moment.
	conflict string
	calmAt   time.Time
}

// One object may be patched patchBurst times at once, and then once in each patchInterval. If it
// needs more than that, something else is resetting its marker.
const patchBurst, patchInterval = 20, 5 * time.Second

// faultsTolerated is how often a request is repeated before an error that may pass is reported.
const faultsTolerated = 4

func mayPass(err error) bool {
	return !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) &&
		!apierrors.IsNotFound(err) && !meta.IsNoMatchError(err)
}

type markFailure struct {
	restoring bool
	err       error
}

var (
	errKindNotServed = errors.New(
		"the cluster serves no such namespaced kind: install its CRD, or correct the window's group and kind")
	errMarkerUndone = errors.New("the API server took the patch but did not keep it: " +
		"check the marker in the class's manages, and the kind's webhooks")
	errMarkerConflict = errors.New("something keeps resetting the marker: make that leave it alone")
)

// advance works for one slice of time, and reports whether the goal's stale marks may be forgotten.
func (k *markedKind) advance(ctx context.Context, now time.Time) (restored bool) {
	k.settled = false
	k.takeUp(now)
	if k.kindErr == nil {
		restored, k.kindErr = k.work(ctx, now)
	}
	if k.kindErr != nil {
		k.stopWatching()
		// A kind that is gone took its objects with it.
		k.settled, restored = true, errors.Is(k.kindErr, errKindNotServed)
	}
	switch failing := k.kindErr != nil || len(k.failures) > 0; {
	case failing && k.retry.Due.IsZero():
		k.retry.Next(now, queue.Refusals)
	case !failing && k.settled && !now.Before(k.calmAt):
		k.retry = timing.Retry{}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(k.failures)),
		func(f markFailure) bool { return errors.Is(f.err, errMarkerConflict) }) {
		k.conflict, k.calmAt = k.trouble(), k.retry.Due.Add(queue.FirstRetry)
	} else if !now.Before(k.calmAt) {
		k.conflict, k.calmAt = "", time.Time{}
	}
	return restored
}

// takeUp starts afresh on a new goal, and on what failed once its time has come.
func (k *markedKind) takeUp(now time.Time) {
	if id := k.goal.ID(); id != k.goalID {
		k.goalID, k.limiters, k.retry = id, map[string]*rate.Limiter{}, timing.Retry{}
		k.faults, k.calmAt = map[string]int{}, time.Time{}
	} else if k.retry.IsDue(now) {
		k.retry.Due = time.Time{}
	} else {
		return
	}
	k.kindErr, k.failures = nil, map[string]markFailure{}
	if k.watch != nil && k.watch.id != managedWatchID(k.goal) {
		k.stopWatching()
	}
	if k.watch != nil {
		k.watch.lookAtAll()
	}
}

func (k *markedKind) stopWatching() {
	if k.watch != nil {
		k.watch.stop()
		k.watch = nil
	}
}

func (k *markedKind) passAgain() { k.Queue.Add(queue.NameKey(k.namespace), queue.PriorityNormal) }

func (k *markedKind) work(ctx context.Context, now time.Time) (restored bool, _ error) {
	if k.watch == nil {
		// A window that is still to come is checked too, so that nobody learns of a mistake too late.
		kind, err := k.servedVersion()
		if err != nil || len(k.goal.Known) == 0 {
			k.settled = true
			return false, err
		}
		k.watch, err = k.watchManaged(k.namespace, kind, k.goal, k.passAgain)
		if err != nil {
			return false, err
		}
	}
	if synced, err := k.watch.synced(); !synced {
		return false, k.unlistable(err)
	}
	for start := time.Now(); time.Since(start) < markerSlice; {
		name, found := k.watch.next()
		if found {
			k.mend(ctx, name, now)
			continue
		}
		k.settled = true
		if len(k.goal.Stale) == 0 ||
			slices.ContainsFunc(slices.Collect(maps.Values(k.failures)),
				func(f markFailure) bool { return f.restoring }) {
			return false, nil
		}
		restored, err := k.confirmRestored(ctx)
		return restored, k.unlistable(err)
	}
	k.passAgain()
	return false, nil
}

func (k *markedKind) servedVersion() (schema.GroupVersionKind, error) {
	cached, _ := k.served.Load(k.goal.Kind)
	if kind, found := cached.(schema.GroupVersionKind); found {
		return kind, nil
	}
	served, unreadable, err := kinds.Managed(k.Discovery,
		[]v1alpha1.ManagedKind{{Group: k.goal.Kind.Group, Kind: k.goal.Kind.Kind}})
	i := slices.IndexFunc(served, func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == k.goal.Kind })
	if i >= 0 {
		k.served.Store(k.goal.Kind, served[i])
		return served[i], nil
	}
	if len(unreadable) > 0 {
		err = fmt.Errorf("the API %s does not answer", unreadable[0])
	}
	return schema.GroupVersionKind{}, cmp.Or(err, errKindNotServed)
}

// unlistable explains a list's error, if any. Only discovery can tell a kind that is gone from one
// that has moved to another version.
func (k *markedKind) unlistable(err error) error {
	if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return err
	}
	k.served.Delete(k.goal.Kind)
	kind, discoveryErr := k.servedVersion()
	if discoveryErr != nil || kind == k.watch.kind {
		return cmp.Or(discoveryErr, err)
	}
	k.stopWatching()
	k.settled = false
	k.passAgain()
	return nil
}

// mend patches one object, if it needs it.
func (k *markedKind) mend(ctx context.Context, name string, now time.Time) {
	_, failed := k.failures[name]
	object := k.watch.get(name)
	if object == nil {
		delete(k.failures, name)
		delete(k.limiters, name)
		delete(k.faults, name)
		return
	}
	patch, err := marker.Decide(object, k.goal.Desired(object))
	if patch != nil && failed {
		return // it waits for the next try, however often it changes
	}
	delete(k.failures, name)
	if patch != nil {
		err = k.send(ctx, name, patch, now)
	}
	if err != nil {
		k.failures[name] = markFailure{restoring: patch != nil && patch.Restores, err: err}
	}
}

func (k *markedKind) send(ctx context.Context, name string, patch *marker.Patch, now time.Time) error {
	limiter := cmp.Or(k.limiters[name], rate.NewLimiter(rate.Every(patchInterval), patchBurst))
	if limiter.TokensAt(now) < 0 {
		return errMarkerConflict
	}
	object, _ := k.watch.empty()
	object.SetNamespace(k.namespace)
	object.SetName(name)
	// Without strict validation, a field that the schema lacks would be dropped in silence.
	err := k.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch.Body),
		client.FieldValidation(metav1.FieldValidationStrict))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the watch brings what has become of it
	} else if err != nil && mayPass(err) && k.faults[name] < faultsTolerated {
		k.faults[name]++
		watch := k.watch
		time.AfterFunc(time.Second, func() {
			watch.lookAt(name)
			k.passAgain()
		})
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; mend that, or check the marker in the class's manages", err)
	}
	delete(k.faults, name)
	limiter.ReserveN(now, 1)
	k.limiters[name] = limiter
	patched := k.watch.put(object)
	if again, _ := marker.Decide(patched, k.goal.Desired(patched)); again != nil {
		return errMarkerUndone
	}
	return nil
}

// confirmRestored asks the API server itself, because a mark that is forgotten while the watch is
// behind would leave its marker for ever.
func (k *markedKind) confirmRestored(ctx context.Context) (bool, error) {
	restored := true
	for next := ""; ; {
		_, list := k.watch.empty()
		err := k.Client.List(ctx, list, client.InNamespace(k.namespace), client.HasLabels{marker.Label},
			client.Limit(cache.PageSize), client.Continue(next))
		if err != nil {
			return false, err
		}
		err = meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := item.(client.Object)
			live := marker.Read(object, k.watch.known)
			if patch, _ := marker.Decide(live, k.goal.Desired(live)); patch != nil && patch.Restores {
				restored = false
				k.watch.put(object)
				k.watch.lookAt(live.Name)
				k.Queue.AddAfter(queue.NameKey(k.namespace), time.Second)
			}
			return nil
		})
		next = list.GetContinue()
		if err != nil || next == "" || !restored {
			return restored, err
		}
	}
}

// trouble says what a person must mend, or is empty.
func (k *markedKind) trouble() string {
	switch {
	case k.kindErr != nil:
		return fmt.Sprintf("a window cannot hold objects of the kind %.256q: %v", k.goal.Kind.String(), k.kindErr)
	case len(k.failures) == 0:
		return cmp.Or(k.goal.Clash(), k.conflict)
	}
	name := slices.Min(slices.Collect(maps.Keys(k.failures)))
	verb := "set"
	if k.failures[name].restoring {
		verb = "restore"
	}
	return fmt.Sprintf("cannot %s the marker of %s %s: %v", verb, k.goal.Kind.Kind, name, k.failures[name].err)
}
