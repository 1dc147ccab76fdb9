package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// Between two collections the heap may grow by garbageRoom, within these shares of what is in use. Both are
	// below Go's 100, because the operator mostly waits for the API server and has more processor time than memory.
	garbageRoom                   = 6 << 20
	leastGCPercent, mostGCPercent = 35, 70
	gcPercentInterval             = 2 * time.Second
	// podLimitVariable has the container's memory limit in bytes. For a container without one, Kubernetes
	// puts in what the node has for all of its pods.
	podLimitVariable = "POD_MEMORY_LIMIT"
	// runtimeShare of that limit is for the Go runtime. The rest is for the program's code and for renders.
	runtimeShare = 0.8
)

// tuneMemory leaves alone whatever the admin has set through the runtime's own variables.
func tuneMemory(ctx context.Context) error {
	if os.Getenv("GOGC") == "" {
		go wait.UntilWithContext(ctx, func(context.Context) {
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			debug.SetGCPercent(gcPercentFor(live[0].Value.Uint64()))
		}, gcPercentInterval)
	}
	text := os.Getenv(podLimitVariable)
	if text == "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil || limit <= 0 {
		return fmt.Errorf("%s is %q, and must be a number of bytes", podLimitVariable, text)
	}
	debug.SetMemoryLimit(int64(float64(limit) * runtimeShare))
	return nil
}

// gcPercentFor collects a large heap more eagerly. For a small one, that would cost much time and save little.
func gcPercentFor(liveBytes uint64) int {
	return int(min(max(100*garbageRoom/float64(liveBytes), leastGCPercent), mostGCPercent))
}
