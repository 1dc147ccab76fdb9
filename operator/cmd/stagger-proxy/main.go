// Command stagger-proxy is the sidecar that shows a controller a cluster of only its own namespaces.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/stagger-operator/stagger/operator/internal/buildinfo"
	"github.com/stagger-operator/stagger/operator/internal/proxy"
)

// softMemoryLimit leaves room, within the container's 64 MiB, for the program's code and the state folder.
const softMemoryLimit = 40 << 20

func main() {
	err := run(os.Args[1:])
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "stagger-proxy:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) > 0 && args[0] == "wait" {
		return wait(args[1:])
	}
	options, version, err := parseFlags(args, os.Getenv)
	if err != nil {
		return err
	}
	if version {
		fmt.Println("stagger-proxy", buildinfo.String())
		return nil
	}
	tuneRuntime()
	// Kubernetes' request parser would log every query that it cannot parse.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return proxy.Run(ctx, options, slog.New(slog.NewJSONHandler(os.Stderr, nil)))
}

func tuneRuntime() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	// The heap is so small that collecting it often costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	// One thread serves one controller. More cost memory on a large node, and time to hand each request among them.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}
