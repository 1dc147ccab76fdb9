package edit

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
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
	return e.annotate(ctx, object, r.annotations(v1alpha1.PauseAnnotation))
}

// Suspend suspends a Context, a Namespace or a ControllerClass, replacing any earlier suspension.
func (e Editor) Suspend(ctx context.Context, object client.Object, r Request) error {
	return e.annotate(ctx, object, r.annotations(v1alpha1.SuspendAnnotation))
}

// Resume clears the annotations of both pause and suspend. It leaves spec.paused, which belongs to
// whoever owns the manifest.
func (e Editor) Resume(ctx context.Context, object client.Object) error {
	return e.annotate(ctx, object, resumed())
}

// RunUntil resumes a Context and opens its manualSync windows until then. The zero time ends that.
func (e Editor) RunUntil(ctx context.Context, c *v1alpha1.Context, until time.Time) error {
	values := map[string]string{v1alpha1.RunUntilAnnotation: stamp(until)}
	maps.Copy(values, resumed())
	return e.annotate(ctx, c, values)
}

func resumed() map[string]string {
	return map[string]string{
		v1alpha1.PauseAnnotation: "", v1alpha1.PauseReasonAnnotation: "", v1alpha1.PauseUntilAnnotation: "",
		v1alpha1.SuspendAnnotation: "", v1alpha1.SuspendReasonAnnotation: "", v1alpha1.SuspendUntilAnnotation: "",
	}
}
