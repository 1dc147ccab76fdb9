package notify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

const (
	// GiveUpAfter is how long a message is tried.
	GiveUpAfter = 6 * time.Hour
	// maxOutbox bounds the record. Past it, the oldest message is given up.
	maxOutbox = 100
	// noteFor is how long status tells of messages that were given up.
	noteFor = 7 * 24 * time.Hour

	// pace is the least time between two messages to a receiver, since Slack takes one in a second.
	pace                         = time.Second
	firstBackoff, slowestBackoff = 2 * time.Second, 5 * time.Minute
)

// Attempt is one message on its way to one receiver.
type Attempt struct {
	To      record.ReceiverID
	Message record.Message
	// Test is the value of the annotation that asked for the message, if it is a test.
	Test string
}

// Result is how an attempt ended.
type Result struct {
	Attempt
	// Error is empty if the receiver took the message. It must hold nothing from the Secret.
	Error string
	// RetryAfter is how long the receiver asked to be left alone.
	RetryAfter time.Duration
}

// followSpec gives the record the class's receivers. A new one gets nothing that came before it.
func (d *decider) followSpec() {
	ids := Receivers(d.Class)
	receivers := make([]record.Receiver, len(ids))
	for i, id := range ids {
		receivers[i] = *cmp.Or(d.receiver(id), &record.Receiver{ID: id, Test: d.testToken()})
	}
	d.next.Receivers = receivers
	d.removeFromOutbox(func(message record.Message, to record.ReceiverID) bool {
		return !slices.Contains(d.subscribers(message.Event), to)
	})
}

func (d *decider) receiver(id record.ReceiverID) *record.Receiver {
	if i := slices.IndexFunc(d.next.Receivers, func(r record.Receiver) bool { return r.ID == id }); i >= 0 {
		return &d.next.Receivers[i]
	}
	return nil
}

func (d *decider) testToken() string {
	const maxLength = 256 // status echoes it
	return conditions.Shorten(d.Class.Annotations[v1alpha1.TestNotificationAnnotation], maxLength)
}

func (d *decider) removeFromOutbox(remove func(record.Message, record.ReceiverID) bool) {
	for i, outgoing := range d.next.Outbox {
		d.next.Outbox[i].To = slices.DeleteFunc(outgoing.To, func(to record.ReceiverID) bool {
			return remove(outgoing.Message, to)
		})
	}
	d.next.Outbox = slices.DeleteFunc(d.next.Outbox, func(outgoing record.Outgoing) bool {
		return len(outgoing.To) == 0
	})
}

// post gives a message its id, and puts it in the outbox of those who asked for its event.
func (d *decider) post(message record.Message) {
	to := d.subscribers(message.Event)
	if d.silent || len(to) == 0 {
		return
	}
	d.next.Sequence++
	message.ID, message.Time, message.Class = fmt.Sprintf("%s-%d", d.next.Epoch, d.next.Sequence), d.now, d.Class.Name
	d.next.Outbox = append(d.next.Outbox, record.Outgoing{Message: message, To: to})
}

func (d *decider) takeResults() {
	for _, result := range d.Results {
		r := d.receiver(result.To)
		if r == nil {
			continue
		}
		if result.Test != "" {
			r.Test, r.TestError = result.Test, result.Error
		}
		r.Error = result.Error
		if r.Error != "" {
			r.FailingSince, r.Backoff = cmp.Or(r.FailingSince, d.now),
				timing.Backoff{First: firstBackoff, Longest: slowestBackoff}.After(r.Backoff)
			r.NextAttempt, r.RetryAfter = d.now.Add(r.Backoff), time.Time{}
			if result.RetryAfter > 0 {
				r.RetryAfter = d.now.Add(min(result.RetryAfter, GiveUpAfter))
			}
			continue
		}
		r.FailingSince, r.Backoff, r.NextAttempt, r.RetryAfter = time.Time{}, 0, d.now.Add(pace), time.Time{}
		if result.Test != "" {
			clearNote(r)
		}
		d.removeFromOutbox(func(message record.Message, to record.ReceiverID) bool {
			return message.ID == result.Message.ID && to == result.To
		})
	}
}

func clearNote(r *record.Receiver) { r.Dropped, r.DroppedAt, r.LastDropped = 0, time.Time{}, "" }

// giveUp drops what is too old or too much. Age alone drops nothing for a receiver that is not
// failing, so what waited while the operator was down is still tried.
func (d *decider) giveUp() {
	excess := d.next.Outbox[:max(0, len(d.next.Outbox)-maxOutbox)]
	d.removeFromOutbox(func(message record.Message, to record.ReceiverID) bool {
		r := d.receiver(to)
		drop := slices.ContainsFunc(excess, func(o record.Outgoing) bool { return o.Message.ID == message.ID }) ||
			(r.Error != "" && d.reached(message.Time.Add(GiveUpAfter)))
		if drop {
			r.Dropped, r.DroppedAt, r.LastDropped = r.Dropped+1, d.now, message.Title
			d.dropped = append(d.dropped, Attempt{To: to, Message: message})
		}
		return drop
	})
	for i, r := range d.next.Receivers {
		if r.Dropped > 0 && d.reached(r.DroppedAt.Add(noteFor)) {
			clearNote(&d.next.Receivers[i])
		}
	}
}

// attempts gives each receiver that is due its oldest message. A test goes first and does not wait
// for a backoff, because somebody is waiting for its result.
func (d *decider) attempts() (attempts []Attempt) {
	for i := range d.next.Receivers {
		r := &d.next.Receivers[i]
		if token := d.testToken(); token != "" && token != r.Test {
			if !d.now.Before(r.RetryAfter) {
				attempts = append(attempts, Attempt{To: r.ID, Message: d.testMessage(token), Test: token})
				continue
			}
			r.Test, r.TestError = token,
				"the receiver has asked to get no request before "+r.RetryAfter.Format(time.RFC3339)+"; try again then"
		}
		oldest := slices.IndexFunc(d.next.Outbox, func(o record.Outgoing) bool { return slices.Contains(o.To, r.ID) })
		if oldest >= 0 && d.reached(r.RetryAfter) && d.reached(r.NextAttempt) {
			attempts = append(attempts, Attempt{To: r.ID, Message: d.next.Outbox[oldest].Message})
		}
	}
	return attempts
}
