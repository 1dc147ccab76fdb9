//go:build !linux || race

package renderer

// limitAllocations does nothing: only Linux counts Go's heap against a limit, and the race detector
// maps far more than it uses.
func limitAllocations(uint64) {}
