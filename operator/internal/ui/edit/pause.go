package edit

import (
	"context"
	"fmt"
	"regexp"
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

// Pause pauses a Context, a Namespace or a ControllerClass, replacing any earlier pause.
func (e Editor) Pause(ctx context.Context, object client.Object, r Request) error {
	return e.annotateAsPreviewed(ctx, object, r.annotations(v1alpha1.PauseAnnotation), func() (Preview, error) { return e.previewPause(ctx, object, false), nil })
}

// Suspend suspends a Context, a Namespace or a ControllerClass, replacing any earlier suspension.
func (e Editor) Suspend(ctx context.Context, object client.Object, r Request) error {
	return e.annotateAsPreviewed(ctx, object, r.annotations(v1alpha1.SuspendAnnotation), func() (Preview, error) { return e.previewPause(ctx, object, true), nil })
}

func (e Editor) previewPause(ctx context.Context, object client.Object, suspends bool) (p Preview) {
	for _, earlier := range explain.PausesOn(object, time.Now()) {
		if earlier.Suspends == suspends && !earlier.InSpec {
			p.warn("This replaces %s.", describe(earlier))
		}
	}
	e.warnIfIgnored(ctx, &p, object, v1alpha1.PermissionPause)
	return p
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
