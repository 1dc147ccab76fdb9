package action

import (
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// Event is published once its action has succeeded.
type Event struct {
	Warning         bool
	Reason, Message string
	// Related is the object that was acted on, if the Event is about a single one.
	Related inventory.Ref
}

// Reasons of events.
const (
	EventStopped    = "Stopped"
	EventStarted    = "Started"
	EventSwapping   = "Swapping"
	EventReady      = "Ready"
	EventRolledBack = "RolledBack"
	EventRepaired   = "Repaired"
	EventFailed     = "Failed"
	EventAdopted    = "Adopted"
	EventAbandoned  = "Abandoned"
	EventKept       = "Kept"

	EventChecksPassed       = "ChecksPassed"
	EventChecksInconclusive = "ChecksInconclusive"
	EventBlameSettled       = "BlameSettled"
)

// Kept tells of objects that a removal has left in the cluster. It is nil if there are none.
func Kept(objects []inventory.Ref) *Event {
	if len(objects) == 0 {
		return nil
	}
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.String()
	}
	return &Event{
		Reason: EventKept,
		Message: "Kept " + policy.Some(names) + ", which may hold data; kubectl stagger status --leftovers lists " +
			"what is left over",
	}
}
