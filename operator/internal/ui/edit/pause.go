package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// Request is a pause or a suspension.
type Request struct {
	// Reason and By, who asked, are recorded together. Either may be empty.
	Reason, By string
	// Until is zero for one that lasts until it is resumed.
	Until time.Time
	// Replace lets it take the place of somebody else's.
	Replace bool
}

// ErrSetByOther marks the refusal to replace somebody else's pause or suspension.
var ErrSetByOther = errors.New("it is somebody else's, and stays as it is")

// signed reports whether a recorded reason names the one who asks. A pause without a name, as from
// kubectl annotate, is nobody's own.
func (r Request) signed(recorded string) bool {
	return r.By != "" && (recorded == "by "+r.By || strings.HasSuffix(recorded, " (by "+r.By+")"))
}

func (r Request) annotations(key string) map[string]string {
	reason := r.Reason
	switch {
	case r.By != "" && reason != "":
		reason = fmt.Sprintf("%s (by %s)", reason, r.By)
	case r.By != "":
		reason = "by " + r.By
	}
	return map[string]string{key: "true", key + "-reason": reason, key + "-until": stamp(r.Until)}
}

var signedReason = regexp.MustCompile(`(?s)^(?:(.*) \(by ([^()]+)\)|by (\S+))$`)

// SplitReason takes apart what a Request recorded. Other text is all reason.
func SplitReason(recorded string) (reason, by string) {
	if parts := signedReason.FindStringSubmatch(recorded); parts != nil {
		return parts[1], parts[2] + parts[3]
	}
	return recorded, ""
}

// WhoAmI asks the cluster for the name of the client's user.
func (e Editor) WhoAmI(ctx context.Context) (string, error) {
	var review authenticationv1.SelfSubjectReview
	err := e.Client.Create(ctx, &review)
	return review.Status.UserInfo.Username, err
}

// Pause pauses a Context, a Namespace or a ControllerClass. It replaces the caller's own earlier
// pause, and another's only with Replace.
func (e Editor) Pause(ctx context.Context, object client.Object, r Request) error {
	return e.hold(ctx, object, v1alpha1.PauseAnnotation, r)
}

// Suspend is Pause for a suspension.
func (e Editor) Suspend(ctx context.Context, object client.Object, r Request) error {
	return e.hold(ctx, object, v1alpha1.SuspendAnnotation, r)
}

// hold refuses a longer pause too. That would drop the other's reason and name, after which the
// caller could shorten the pause as their own.
func (e Editor) hold(ctx context.Context, object client.Object, key string, r Request) error {
	var obstacle error
	// The caller sees the preview first, so that a dialog can show a pause that was set after it opened.
	confirm := e.confirm
	e.Confirm = func(p Preview) error { return cmp.Or(confirm(p), obstacle) }
	return e.annotateAsPreviewed(ctx, object, r.annotations(key), func() (p Preview, _ error) {
		obstacle = nil
		for _, earlier := range explain.PausesOn(object, time.Now()) {
			if earlier.InSpec || earlier.Annotation() != key {
				continue
			}
			p.warn("This replaces %s.", describe(earlier))
			p.NeedsReplace = !r.signed(earlier.Reason)
			if p.NeedsReplace && !r.Replace {
				obstacle = fmt.Errorf("this would replace %s; %w", describe(earlier), ErrSetByOther)
			}
		}
		e.tellOfHold(ctx, &p, object, key)
		return p, nil
	})
}

// tellOfHold reads nothing but a Context's class, because a pause is often urgent. An admin's always counts.
func (e Editor) tellOfHold(ctx context.Context, p *Preview, object client.Object, key string) {
	whom := "every controller of " + explain.NameOf(object)
	switch object := object.(type) {
	case *v1alpha1.ControllerClass:
		whom += ", in " + explain.Count(object.Status.Contexts, "namespace")
	case *v1alpha1.Context:
		whom = "the controller"
		known := explain.Known{Class: e.readableClass(ctx, object.Name)}
		one := predict([]*v1alpha1.Context{object}, func(*v1alpha1.Context) explain.Known { return known },
			withAnnotations(object, Request{}.annotations(key)), time.Now())[0]
		if p.warnIfIgnored(one, key) {
			return
		}
	}
	if key == v1alpha1.SuspendAnnotation {
		p.tell("This keeps Stagger from repairing, upgrading or starting %s.", whom)
	} else {
		p.tell("This stops %s.", whom)
	}
}

// describe says who holds a pause, why, and until when.
func describe(pause explain.Pause) string {
	text := "the pause of "
	if pause.Suspends {
		text = "the suspension of "
	}
	text += explain.Name(pause.Kind, pause.Namespace, pause.Name)
	reason, by := SplitReason(pause.Reason)
	if by != "" {
		text += " by " + by
	}
	if reason != "" {
		text += fmt.Sprintf(" (%.256q)", reason)
	}
	if pause.Until.IsZero() {
		return text + ", which was set with no end"
	}
	return text + ", which was set until " + stamp(pause.Until)
}
