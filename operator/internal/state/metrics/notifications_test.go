package metrics

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestOnlyAClassWithReceiversHasNotificationSeries(t *testing.T) {
	class := &v1alpha1.ControllerClass{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
	class.Spec.Notifications = make([]v1alpha1.Notification, 1)
	class.Status.Notifications = []v1alpha1.ReceiverStatus{
		{Secret: "chat", Format: v1alpha1.FormatSlack, Error: "down"},
	}
	var c Collector
	c.Lead(Objects{
		Classes: func() []*v1alpha1.ControllerClass {
			return []*v1alpha1.ControllerClass{class, {ObjectMeta: metav1.ObjectMeta{Name: "other"}}}
		},
		Contexts:       func() []*v1alpha1.Context { return nil },
		Windows:        func() []*v1alpha1.ReconcileWindow { return nil },
		ClusterWindows: func() []*v1alpha1.ClusterReconcileWindow { return nil },
	})
	c.CountNotificationSent("db")
	c.CountNotificationFailed("db")
	c.CountNotificationFailed("db")
	page, err := testutil.CollectAndFormat(&c, expfmt.TypeTextPlain, notifications.name, receiverFailing.name)
	if err != nil || strings.Contains(string(page), "other") {
		t.Fatalf("%v\n%s", err, page)
	}
	for _, want := range []string{
		`{class="db",result="sent"} 1`, `{class="db",result="failed"} 2`, `{class="db",result="dropped"} 0`,
		`{class="db",format="Slack",secret="chat"} 1`,
	} {
		if !strings.Contains(string(page), want) {
			t.Errorf("%s is not in\n%s", want, page)
		}
	}
}
