package metrics

import "github.com/stagger-operator/stagger/api/v1alpha1"

var (
	notifications = define("stagger_notifications_total", "class result",
		"Attempts to send a notification that were sent or failed, and messages that were dropped.")
	receiverFailing = define("stagger_notification_receiver_failing", "class secret format",
		"1 if the last attempt to send to a receiver failed, else 0.")
)

type notificationCounts struct{ sent, failed, dropped int }

// CountNotificationSent notes that a receiver of the class took a message.
func (c *Collector) CountNotificationSent(class string) {
	c.count(class, func(t *counters) { t.notifications.sent++ })
}

// CountNotificationFailed notes an attempt that failed.
func (c *Collector) CountNotificationFailed(class string) {
	c.count(class, func(t *counters) { t.notifications.failed++ })
}

// CountNotificationDropped notes a message that was given up for one receiver.
func (c *Collector) CountNotificationDropped(class string) {
	c.count(class, func(t *counters) { t.notifications.dropped++ })
}

func (s *scrape) notifications(class *v1alpha1.ControllerClass, counts notificationCounts) {
	if len(class.Spec.Notifications) == 0 {
		return
	}
	for result, count := range map[string]int{"sent": counts.sent, "failed": counts.failed, "dropped": counts.dropped} {
		s.put(notifications, float64(count), class.Name, result)
	}
	for _, receiver := range class.Status.Notifications {
		s.put(receiverFailing, oneIf(receiver.Error != ""), class.Name, receiver.Secret, string(receiver.Format))
	}
}
