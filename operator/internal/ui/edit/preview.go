package edit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxNamed bounds how many Contexts a preview goes into.
const maxNamed = 10

// Preview says what a change does to the cluster as it is at that moment.
type Preview struct {
	Effects []string `json:"effects,omitempty"`
	// Warnings are what might make somebody think again.
	Warnings []string `json:"warnings,omitempty"`
	// Caveat is set if the change falls short of what its name promises. It begins with "but".
	Caveat string `json:"caveat,omitempty"`
	// NeedsReplace is true if the change takes the place of somebody else's pause or suspension.
	NeedsReplace bool `json:"needsReplace,omitempty"`
	// Of identifies the spec of an object that is to be deleted, all of which the words may not cover.
	Of string `json:"of,omitempty"`
}

// Matches reports whether a change still does what an earlier preview has said.
func (p Preview) Matches(earlier Preview) bool {
	return slices.Equal(p.Effects, earlier.Effects) && slices.Equal(p.Warnings, earlier.Warnings) && p.Of == earlier.Of
}

func (p *Preview) tell(format string, args ...any) {
	p.Effects = append(p.Effects, fmt.Sprintf(format, args...))
}

func (p *Preview) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (e Editor) confirm(p Preview) error {
	if e.Confirm == nil {
		return nil
	}
	return e.Confirm(p)
}

// load reads an object of which the caller has given only the name.
func (e Editor) load(ctx context.Context, object client.Object) error {
	if object.GetResourceVersion() != "" || e.DryRun == DryRunClient {
		return nil
	}
	return e.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
}

// conflictBackoff has many steps, because a pause must get through while the operator writes status.
var conflictBackoff = wait.Backoff{Steps: 30, Duration: 10 * time.Millisecond, Jitter: 2}

// annotateAsPreviewed writes only to the very object that was previewed, so that nobody replaces or
// ends a pause that they have not been told of. The preview may change the values.
func (e Editor) annotateAsPreviewed(
	ctx context.Context, object client.Object, values map[string]string, preview func() (Preview, error),
) error {
	e.locked = true
	return retry.RetryOnConflict(conflictBackoff, func() error {
		if err := e.load(ctx, object); err != nil {
			return err
		}
		p, err := preview()
		if err == nil {
			err = e.confirm(p)
		}
		if err != nil {
			return err
		}
		err = e.annotate(ctx, object, values)
		if err != nil {
			object.SetResourceVersion("")
		}
		return err
	})
}
