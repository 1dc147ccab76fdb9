// Package allocation measures memory for tests of limits.
package allocation

import (
	"runtime"
	"runtime/debug"
	"slices"
)

// MiB gives how much the program allocated while work ran, freed or not, which bounds its peak.
// No other test may run beside it.
func MiB(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

// Inflated is true under the race detector, where a sync.Pool drops buffers on purpose and the sum
// says little about the peak.
func Inflated() bool {
	build, known := debug.ReadBuildInfo()
	return known && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
