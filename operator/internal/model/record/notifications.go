package record

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Notifications is what a class's receivers have been told, and what they have still to get. A
// message is saved here before it is sent and removed afterwards, so a restart loses none.
type Notifications struct {
	// Epoch and Sequence make the ids of messages. A record that is made anew has another epoch.
	Epoch    string `json:"epoch"`
	Sequence int    `json:"sequence,omitempty"`

	// Standing has a sorted hash of each halt, rollback and stalled Context that has been reported
	// and still stands.
	Standing []string `json:"standing,omitempty"`
	// Milestones have been reported, oldest first. They are remembered after status has stopped
	// showing them, because a new Context or a restart can hide one for a while.
	Milestones []Milestone `json:"milestones,omitempty"`
	// ClassStall identifies the stall of the class that has been reported.
	ClassStall string `json:"classStall,omitempty"`
	// Settings is the id of the last settings whose rollout was complete.
	Settings string `json:"settings,omitempty"`

	Bursts    []Burst    `json:"bursts,omitempty"`
	Outbox    []Outgoing `json:"outbox,omitempty"`
	Receivers []Receiver `json:"receivers,omitempty"`
}

// Milestone is a rollout that is complete, or that waits for approval before a wave.
type Milestone struct {
	Subject string `json:"subject"`
	Channel string `json:"channel,omitempty"`
	// Wave is empty for a rollout that is complete.
	Wave string `json:"wave,omitempty"`
}

// Burst collects the namespaces in which one kind of event happened, until their message is due.
type Burst struct {
	Event v1alpha1.NotificationEvent `json:"event"`
	// Since is when the first of them was noticed.
	Since time.Time `json:"since,omitzero"`
	// Members has a sorted hash of each namespace, and Namespaces the first names.
	Members    []string     `json:"members,omitempty"`
	Namespaces []string     `json:"namespaces,omitempty"`
	Causes     []BurstCause `json:"causes,omitempty"`

	// The next message keeps a distance of Gap from the last, which was made at LastMessage.
	LastMessage time.Time     `json:"lastMessage,omitzero"`
	Gap         time.Duration `json:"gap,omitempty"`
}

// BurstCause is why something happened in one namespace, which stands for others with the same Group.
type BurstCause struct {
	Group string `json:"group"`
	Text  string `json:"text"`
}

// Message is a notification in no particular format. All of it is plain text.
type Message struct {
	ID    string                     `json:"id"`
	Time  time.Time                  `json:"time"`
	Event v1alpha1.NotificationEvent `json:"event"`
	Class string                     `json:"class"`

	Title   string   `json:"title"`
	Where   string   `json:"where"`
	Why     []string `json:"why"`
	Command string   `json:"command"`

	// Version is a version or an id of settings.
	Version    string   `json:"version,omitempty"`
	Channel    string   `json:"channel,omitempty"`
	Wave       string   `json:"wave,omitempty"`
	Reason     string   `json:"reason,omitempty"`
	Count      int      `json:"count,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
}

// Outgoing is a message with the receivers that have still to get it.
type Outgoing struct {
	Message Message      `json:"message"`
	To      []ReceiverID `json:"to"`
}

// ReceiverID tells a class's receivers apart, wherever they stand in its list.
type ReceiverID struct {
	Secret string                      `json:"secret"`
	Format v1alpha1.NotificationFormat `json:"format"`
}

func (id ReceiverID) String() string { return id.Secret + " (" + string(id.Format) + ")" }

// Receiver is how sending to one receiver goes.
type Receiver struct {
	ID ReceiverID `json:"id"`

	Error        string        `json:"error,omitempty"`
	FailingSince time.Time     `json:"failingSince,omitzero"`
	Backoff      time.Duration `json:"backoff,omitempty"`
	// NextAttempt is Stagger's own choice, which a test may go ahead of. RetryAfter is the receiver's.
	NextAttempt time.Time `json:"nextAttempt,omitzero"`
	RetryAfter  time.Time `json:"retryAfter,omitzero"`

	// Dropped counts the messages that were given up. LastDropped is the title of the last one.
	Dropped     int       `json:"dropped,omitempty"`
	DroppedAt   time.Time `json:"droppedAt,omitzero"`
	LastDropped string    `json:"lastDropped,omitempty"`

	// Test is the last value of the test annotation that has been handled.
	Test      string `json:"test,omitempty"`
	TestError string `json:"testError,omitempty"`
}

// Clone gives a copy that may be changed. Messages are shared, since they never change.
func (n *Notifications) Clone() *Notifications {
	c := *n
	c.Standing, c.Milestones, c.Receivers = slices.Clone(n.Standing), slices.Clone(n.Milestones),
		slices.Clone(n.Receivers)
	c.Bursts, c.Outbox = slices.Clone(n.Bursts), slices.Clone(n.Outbox)
	for i, burst := range c.Bursts {
		c.Bursts[i].Members, c.Bursts[i].Namespaces, c.Bursts[i].Causes = slices.Clone(burst.Members),
			slices.Clone(burst.Namespaces), slices.Clone(burst.Causes)
	}
	for i, outgoing := range c.Outbox {
		c.Outbox[i].To = slices.Clone(outgoing.To)
	}
	return &c
}
