package contexts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// check dry-runs a revision, and gives its first refusal as the error.
func (p *pass) check(ctx context.Context, check action.Check) error {
	for _, object := range check.Objects {
		if p.Namespaces.Get("", object.Namespace) == nil && object.Namespace != "" &&
			p.willCreateNamespace(check.Objects, object.Namespace) {
			continue
		}
		p.Objects.Watch(ctx, object.GVK())
		request, err := p.request(check.Revision, object, p.Objects.Get(object.Key()))
		if err != nil {
			return err
		}
		request.DryRun = true
		if _, err := p.Objects.Apply(ctx, request); err != nil && !errors.Is(err, apply.ErrNamespaceEnding) {
			return fmt.Errorf("checking %s: %w", object.Ref, err)
		}
	}
	return nil
}

func (p *pass) willCreateNamespace(objects []inventory.Object, name string) bool {
	return name == p.observed.ControllerNamespace || inventory.HasNamespace(objects, name)
}

func (p *pass) inspect(ctx context.Context, inspect action.Inspect) (bool, error) {
	request, err := p.request(inspect.Revision, inspect.Object, nil)
	if err != nil {
		return false, nil //nolint:nilerr // the apply reports it
	}
	return p.Objects.ChangesPods(ctx, request.Manifest, request.Ignored)
}

// diagnose names who has changed an object, if anybody can be named.
func (p *pass) diagnose(ctx context.Context, object inventory.Object) (*inventory.Interference, error) {
	request, err := p.request(p.observed.Record.Revision, object, nil)
	if err != nil {
		return nil, nil //nolint:nilerr // the apply reports it
	}
	return p.Objects.Interference(ctx, request.Manifest, request.Ignored)
}

// compare reports whether the cluster holds a rendered revision's objects. Those that hold data are
// left out, because they may be somebody else's and outlive every revision.
func (p *pass) compare(ctx context.Context, compare action.Compare) (bool, error) {
	for _, object := range slices.Backward(p.observed.Facts.Rendered[compare.Revision.ID()].Objects) {
		if object.HoldsData() || (len(compare.Only) > 0 && !slices.Contains(compare.Only, object.Key())) {
			continue
		}
		request, err := p.request(compare.Revision, object, nil)
		if err != nil {
			return false, err
		}
		if matches, err := p.Objects.Matches(ctx, request); err != nil {
			return false, fmt.Errorf("comparing %s: %w", object.Ref, err)
		} else if !matches {
			return false, nil
		}
	}
	return true, nil
}

// compareSecret goes by what the pass has read or written of the copy, where no watch shows it.
func (p *pass) compareSecret(ctx context.Context, object inventory.Object) (action.SecretState, error) {
	live := cmp.Or(p.Objects.Get(object.Key()), p.observed.Facts.Found[object.Key()])
	return p.Secrets.Compare(ctx, p.owner, object.Original(), live)
}

// apply writes the items, and records what came of them even where a later one fails.
func (p *pass) apply(ctx context.Context, act action.Apply) error {
	results := map[inventory.Key]action.Result{}
	failure := p.applyItems(ctx, act.Items, results)
	next := p.observed.Record.Clone()
	next.Objects = action.WithApplied(next.Objects, results)
	switch {
	case reflect.DeepEqual(next.Objects, p.observed.Record.Objects):
	case p.mayLeaveUnsaved(next):
		p.leaveUnsaved(next)
	default:
		if err := p.save(ctx, next, nil); err != nil {
			return err
		}
	}
	last := results[act.Items[len(act.Items)-1].Object.Key()]
	if last.Fingerprint != "" {
		p.Events.Publish(ctx, p.observed.Context, act.Event)
	}
	return failure
}

func (p *pass) applyItems(ctx context.Context, items []action.Item, results map[inventory.Key]action.Result) error {
	facts, refused := &p.observed.Facts, false
	for _, item := range items {
		key := item.Object.Key()
		if refused && item.Object.Workload != nil {
			return nil // the planner decides whether a workload may go without the refused object
		}
		result, err := p.applyItem(ctx, item)
		if unseen, ok := errors.AsType[*apply.UnseenError](err); ok {
			facts.Found[key] = unseen.Live
			return nil
		}
		facts.Applied[key] = true
		switch obstacle, err := conditions.ObstacleIn(err); {
		case obstacle != nil:
			results[key], refused = action.Result{Obstacle: obstacle}, true
		case errors.Is(err, apply.ErrEnding), errors.Is(err, apply.ErrNamespaceEnding):
			facts.Ending = cmp.Or(facts.Ending, fmt.Sprintf("%s: %v", item.Object.Ref, err))
			p.Queue.AddAfter(p.key(), queue.FirstRetry)
		case err != nil:
			return fmt.Errorf("applying %s: %w", item.Object.Ref, err)
		default:
			results[key] = action.Result{Fingerprint: result.Live.Fingerprint, Borrowed: result.Borrowed}
			facts.Found[key] = result.Live
			p.memory.podless.noteApplied(item.Live, result.Live)
			if item.Object.IsSecretCopy() {
				// A comparison from before the copy existed found nothing to fill.
				delete(facts.Secrets, item.Object.Original())
			}
			if !result.Unchanged {
				p.noteRepair(ctx, item.Repair)
			}
		}
	}
	return nil
}

func (p *pass) applyItem(ctx context.Context, item action.Item) (apply.Result, error) {
	request, err := p.request(p.observed.Record.Revision, item.Object, item.Live)
	if err != nil {
		return apply.Result{}, err
	}
	if item.Live != nil && item.Live.Terminating && item.Live.Namespace == p.owner.Namespace {
		// If its namespace is going, the object could not be made anew, and a drain may need it.
		var namespace corev1.Namespace
		err := p.Client.Get(ctx, queue.NameKey(p.owner.Namespace), &namespace)
		if err != nil || namespace.DeletionTimestamp != nil {
			return apply.Result{}, cmp.Or(err, apply.ErrEnding)
		}
	}
	if item.Object.Workload != nil {
		request.Replicas = &item.Replicas
	}
	if good := p.observed.Record.LastKnownGood; good != nil && !good.Equal(p.observed.Record.Revision) {
		request.Previous = func() *unstructured.Unstructured {
			if rendered := p.render(ctx, *good); rendered != nil {
				return rendered.objects[item.Object.Key()]
			}
			return nil
		}
	}
	if namespace := item.Object.Namespace; namespace != "" && namespace == p.observed.ControllerNamespace {
		if err := p.ensureNamespace(ctx); err != nil {
			return apply.Result{}, err
		}
	}
	return p.Objects.Apply(ctx, request)
}
