//go:build race

package plan_test

// The race detector makes a history ten times slower, and each has only one goroutine.
func init() { *histories = 32 }
