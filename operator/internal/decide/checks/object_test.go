package checks

import "testing"

// Records hold these hashes. If one changed, upgrading the operator would wake every sleeping
// controller, and void the baseline of every soak.
func TestTheStoredHashesOfAnObjectStayTheSame(t *testing.T) {
	whole := thing{name: "db", edits: 3}.whole()
	whole.SetLabels(map[string]string{"tier": "gold"})
	object := thingKind.Reduce(whole, nil, false, minute(0))
	if got, want := [3]uint64{object.ID, object.Fingerprint, object.Content}, [3]uint64{617360418938790371, 12756104524158120190, 5773295979539971560}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
