package gate

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// setting is something that a tenant has set.
type setting struct {
	// id is its name in status.ignored, and phrase its name in a sentence.
	id, phrase string
}

func field(path string) setting { return setting{path, path} }

// takesEffect reports whether a tenant's setting counts. If it does not, the verdict says why.
func (e *evaluation) takesEffect(s setting, needs v1alpha1.Permission) bool {
	if e.namespaceIsTerminating() {
		e.ignore(s, "the namespace is being deleted")
		return false
	}
	return e.permitted(s, needs)
}

// permitted is takesEffect for a setting that still counts while the namespace is being deleted.
func (e *evaluation) permitted(s setting, needs v1alpha1.Permission) bool {
	if !e.tenantMay(needs) {
		e.ignore(s, "the class's tenantMay does not include "+string(needs))
		return false
	}
	return true
}

func (e *evaluation) ignore(s setting, why string) {
	message := s.phrase + " is ignored: " + why
	e.verdict.Ignored = append(e.verdict.Ignored, v1alpha1.IgnoredSetting{Setting: s.id, Message: message})
}

// lastTime is the latest time that RFC 3339 can express in UTC.
var lastTime = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// statusTime returns a time as status stores it, or nil for the zero time. It rounds up to whole
// seconds, because a finer time would never equal the stored one and status would be written for ever.
func statusTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: timing.Earliest(t.Add(time.Second-1).Truncate(time.Second).UTC(), lastTime)}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// shorten bounds what a user wrote.
func shorten(text string) string { return fmt.Sprintf("%.256s", text) }

// quote bounds what a user wrote, and keeps it from passing for Stagger's own words.
func quote(text string) string { return fmt.Sprintf("%q", shorten(text)) }
