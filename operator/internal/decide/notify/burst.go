package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const (
	// collectFor is how long the first event of a burst waits for others.
	collectFor = 5 * time.Second
	// While events go on, the gap between their messages grows from firstGap by gapFactor up to
	// longestGap. It starts anew once there has been nothing to report for longestGap.
	firstGap, longestGap = time.Minute, 30 * time.Minute
	gapFactor            = 4

	maxCauses = 3
	// maxCauseBytes leaves room in a chat message for maxCauses of them.
	maxCauseBytes = 500
)

// collect adds a namespace to the event's next message. Of causes in the same group it keeps the first.
func (d *decider) collect(event v1alpha1.NotificationEvent, namespace, group, why string) {
	if d.silent || len(d.subscribers(event)) == 0 {
		return
	}
	i := slices.IndexFunc(d.next.Bursts, func(b record.Burst) bool { return b.Event == event })
	if i < 0 {
		i, d.next.Bursts = len(d.next.Bursts), append(d.next.Bursts, record.Burst{Event: event})
	}
	burst := &d.next.Bursts[i]
	burst.Since = cmp.Or(burst.Since, d.now)
	member := shortHash(namespace)
	if at, known := slices.BinarySearch(burst.Members, member); !known && len(burst.Members) < maxStanding {
		burst.Members = slices.Insert(burst.Members, at, member)
		if len(burst.Namespaces) < policy.MaxNames {
			burst.Namespaces = append(burst.Namespaces, namespace)
		}
	}
	if len(burst.Causes) < maxCauses &&
		!slices.ContainsFunc(burst.Causes, func(c record.BurstCause) bool { return c.Group == group }) {
		burst.Causes = append(burst.Causes, record.BurstCause{
			Group: group,
			Text:  conditions.Shorten("in "+namespace+", "+why, maxCauseBytes),
		})
	}
}

// closeBursts makes a message of each burst that is due.
func (d *decider) closeBursts() {
	for i, burst := range d.next.Bursts {
		if len(burst.Members) == 0 || !d.reached(burst.Since.Add(collectFor)) ||
			!d.reached(burst.LastMessage.Add(burst.Gap)) {
			continue
		}
		d.post(d.burstMessage(burst))
		gap := firstGap
		if burst.Since.Before(burst.LastMessage.Add(longestGap)) {
			gap = min(gapFactor*burst.Gap, longestGap)
		}
		d.next.Bursts[i] = record.Burst{Event: burst.Event, LastMessage: d.now, Gap: gap}
	}
}
