package edit

import (
	"context"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// TestNotifications asks the operator to send a test message to each of a class's receivers. It
// returns the value that the class's status echoes with the results.
func (e Editor) TestNotifications(ctx context.Context, class *v1alpha1.ControllerClass, now time.Time) (string, error) {
	token := now.UTC().Format(time.RFC3339Nano)
	return token, e.annotate(ctx, class, map[string]string{v1alpha1.TestNotificationAnnotation: token})
}
