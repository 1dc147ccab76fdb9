package record

import "slices"

// OriginalPatches lists what a class had when it first met an operator with corrected rules for
// patches. Any pair of these versions and settings keeps the original rules, so that it renders as it did.
type OriginalPatches struct {
	Versions []string `json:"versions,omitempty"`
	Settings []string `json:"settings,omitempty"`
}

// HasOriginalPatches reports whether a version under some settings keeps the original rules. In a
// record that only earlier operators have written, all do. c may be nil.
func (c *Class) HasOriginalPatches(version, settings string) bool {
	if c == nil {
		return false
	}
	kept := c.OriginalPatches
	return kept == nil || (slices.Contains(kept.Versions, version) && slices.Contains(kept.Settings, settings))
}
