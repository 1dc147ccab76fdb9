// Package allocation measures memory for tests of limits.
package allocation

import "runtime"

// MiB gives how much the program allocated while work ran, freed or not, which bounds its peak.
// No other test may run beside it.
func MiB(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}
