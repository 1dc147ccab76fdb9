package record

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Sleep is stored before a controller is scaled down for being idle, and stays until it is woken.
// A pause in between leaves it in place.
type Sleep struct {
	Since time.Time `json:"since"`
	// Fingerprint stands for the content of the namespace's managed objects, and ByGeneration for
	// their generations. There were Objects of them.
	Fingerprint  uint64 `json:"fingerprint,omitempty"`
	ByGeneration uint64 `json:"byGeneration,omitempty"`
	Objects      int    `json:"objects,omitempty"`
	// Held has the ids, in ascending order, of the objects that carry the marker of an object window.
	Held []uint64 `json:"held,omitempty"`
	// Tokens has a hash of each annotation that asks for a wake-up by changing.
	Tokens map[string]string `json:"tokens,omitempty"`
	// Freed is what the revision's pods would request.
	Freed inventory.Requests `json:"freed,omitzero"`
	// WakeEvery is the class's, which has applied to this sleep from WakeEverySince on.
	WakeEvery      time.Duration `json:"wakeEvery,omitempty"`
	WakeEverySince time.Time     `json:"wakeEverySince,omitzero"`
	// Due is a wake-up that waits for the end of a stop or a suspension.
	Due *WakeUp `json:"due,omitempty"`
}

// WakeUp is the end of one sleep.
type WakeUp struct {
	At      time.Time          `json:"at"`
	Cause   v1alpha1.WakeCause `json:"cause"`
	Message string             `json:"message"`
	// Interruptions counts the wake-ups in a row, with this one, that came before the pod had ended.
	Interruptions int `json:"interruptions,omitempty"`
}
