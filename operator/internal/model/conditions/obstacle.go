package conditions

// Obstacle says why something does not happen, in the words of a condition.
type Obstacle struct {
	Reason, Message string
	// Stalls is true if a person must act, and false if waiting is enough.
	Stalls bool
}

// Waiting gives an obstacle that goes away by itself.
func Waiting(reason, message string) *Obstacle { return &Obstacle{reason, message, false} }

// Stall gives an obstacle that a person must remove.
func Stall(reason, message string) *Obstacle { return &Obstacle{reason, message, true} }
