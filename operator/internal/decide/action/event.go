package action

// Event is published once its action has succeeded.
type Event struct {
	Warning         bool
	Reason, Message string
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

	EventChecksPassed       = "ChecksPassed"
	EventChecksInconclusive = "ChecksInconclusive"
	EventBlameSettled       = "BlameSettled"
)
