// Package crdcheck finds the changes between two forms of a CRD that can harm existing objects or
// clients, and tells which objects each one harms. It holds no client.
//
// The check is written by hand because no library fitted. crdify was not available as a
// dependency, and OpenShift's crd-schema-checker covers too few kinds of change and reports only
// text, while Stagger must test each existing object against each change.
package crdcheck

// Type classifies a change.
type Type string

// The types of change.
const (
	StoredVersionDropped Type = "StoredVersionDropped"
	ServedVersionDropped Type = "ServedVersionDropped"
	FieldRemoved         Type = "FieldRemoved"
	FieldRetyped         Type = "FieldRetyped"
	FieldNarrowed        Type = "FieldNarrowed"
	FieldRequired        Type = "FieldRequired"
	ScopeChanged         Type = "ScopeChanged"
)

// Change is one difference that can do harm.
type Change struct {
	// ID is what an admin writes in the class's acceptCRDChanges, such as
	// "widgets.example.stagger.dev/v1/spec.size:removed".
	ID string
	// CRD is the CRD's name.
	CRD string
	// Version is the version concerned. It is empty for a change of scope.
	Version string
	// ListVersion is the version in which to read objects for Breaks: Version wherever the live CRD
	// serves it, else one that it does serve. It is empty if it serves none.
	ListVersion string
	// Field is a path such as spec.parts[*].name, in which * is any item or key. It is empty for
	// a change of the whole object or version.
	Field string
	Type  Type
	// Message says what changes, and Cure what makes that harmless.
	Message, Cure string

	breaks func(object map[string]any) bool
}

// Breaks reports whether an existing object would lose data or become invalid, or, where a version
// is no longer served, whether a client has written it in that version. The object is not changed.
func (c Change) Breaks(object map[string]any) bool {
	return c.Impossible() || c.breaks != nil && c.breaks(object)
}

// Impossible reports that the API server itself refuses the change, even if no object exists and
// the admin accepts it. Only its cure helps.
func (c Change) Impossible() bool {
	return c.Type == StoredVersionDropped || c.Type == ScopeChanged
}

// TakesAway reports whether the change breaks a controller that was written for the form before it.
func (c Change) TakesAway() bool {
	return c.Type == ServedVersionDropped || c.Type == FieldRemoved || c.Type == FieldRetyped || c.Type == ScopeChanged
}
