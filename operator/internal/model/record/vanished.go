package record

import "time"

// VanishedCRDs remembers that somebody deleted CRDs of a class, since nothing shows that once they
// have been created again.
type VanishedCRDs struct {
	Names []string `json:"names"`
	// At is when the last one was noticed.
	At time.Time `json:"at"`
	// ReconcileToken is the class's at that time. The admin clears the note by changing it.
	ReconcileToken string `json:"reconcileToken,omitempty"`
}
