//go:build !race

package renderer

import "syscall"

// limitAllocations makes the kernel refuse one huge allocation, which could be filled between two
// looks at the memory in use. The margin is for the runtime's own mappings and the threads' stacks.
func limitAllocations(memory uint64) {
	limit := memory + 256<<20
	// Where this is not allowed, the watch on the memory in use still applies.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
}
