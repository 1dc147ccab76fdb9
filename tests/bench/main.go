// Command bench measures Stagger on a real control plane, beside the floor (the writes alone) and
// a baseline (kubebuilder-declarative-pattern's stock Reconciler). It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	sizes := flags.String("sizes", "200,1000", "numbers of namespaces")
	compareUpTo := flags.Int("compare-up-to", 1000, "largest size at which the floor, the baseline and the smaller measurements run")
	unrelated := flags.Int("unrelated", 20000, "pods and Secrets of others, added at the first size")
	limit := flags.Duration("timeout", 2*time.Hour, "when to give up")
	plot := flags.String("plot", "", "SVG `file` for a plot of the results")
	profile := flags.String("pprof", "0", "the operator's --pprof-bind-address")
	baseline := flags.String("be-baseline", "", "run as the baseline's operator, with this kubeconfig")
	if err := flags.Parse(os.Args[1:]); err != nil {
		return err
	}
	pkg := findPackage()
	if *baseline != "" {
		return serveBaseline(ctx, *baseline, pkg)
	}
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()

	fmt.Printf("package %s, version %s\n", pkg.class, pkg.newer)
	var all []result
	for i, field := range strings.Split(*sizes, ",") {
		size, err := strconv.Atoi(field)
		if err != nil || size < 2 {
			return errors.New("--sizes takes numbers from 2, with commas between them")
		}
		r := result{namespaces: size, compared: size <= *compareUpTo}
		fmt.Printf("\n%d namespaces\n", size)
		measurements := []func(*bench) error{(*bench).measureStagger}
		if r.compared {
			measurements = []func(*bench) error{(*bench).measureFloor, (*bench).measureBaseline, (*bench).measureStagger}
		}
		for _, measure := range measurements {
			b := &bench{ctx: ctx, pkg: pkg, result: &r, profile: *profile}
			if i == 0 {
				b.unrelated = *unrelated
			}
			if err := b.onFreshCluster(measure); err != nil {
				return err
			}
		}
		all = append(all, r)
	}
	if *plot == "" {
		return nil
	}
	return writePlot(*plot, all)
}

// result holds what the plot shows. Everything is printed as it is measured.
type result struct {
	namespaces               int
	compared                 bool
	floor, baseline, stagger time.Duration
	peakMiB                  float64
}

func report(what, format string, args ...any) {
	fmt.Printf("  %-44s %s\n", what, fmt.Sprintf(format, args...))
}
