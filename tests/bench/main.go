// Command bench measures Stagger on a real control plane, beside the floor (the writes alone) and
// a baseline (kubebuilder-declarative-pattern's stock Reconciler). It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"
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
	flags := pflag.NewFlagSet("bench", pflag.ExitOnError)
	var sizes, growth []int
	flags.IntSliceVar(&sizes, "sizes", nil, "numbers of namespaces at which to compare Stagger with the floor and the baseline")
	flags.IntSliceVar(&growth, "growth", nil, "numbers of namespaces at which to measure Stagger alone, on a lean control plane")
	chart := flags.Int("chart", 0, "number of namespaces at which to compare an upstream chart with the same objects as a plain package")
	unrelated := flags.Int("unrelated", 20000, "pods and Secrets of others, added at the first size")
	limit := flags.Duration("timeout", 4*time.Hour, "when to give up")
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
	if all := slices.Concat(sizes, growth); (len(all) == 0 && *chart == 0) || *chart < 0 || slices.ContainsFunc(all, func(size int) bool { return size < 1 }) {
		return errors.New("give --sizes or --growth, as numbers of namespaces with commas between them, or --chart with one number")
	}
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()

	if *chart > 0 {
		if err := compareChart(ctx, *chart, *profile); err != nil || len(sizes)+len(growth) == 0 {
			return err
		}
	}
	fmt.Printf("package %s, version %s\n", pkg.class, pkg.newer)
	var all []result
	for i, size := range slices.Concat(sizes, growth) {
		r := result{namespaces: size, compared: i < len(sizes)}
		if r.compared {
			fmt.Printf("\n%d namespaces\n", size)
		} else {
			fmt.Printf("\n%d namespaces, on a lean control plane\n", size)
		}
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
		if all = append(all, r); i > len(sizes) {
			first := all[len(sizes)]
			report(fmt.Sprintf("growth from %d namespaces", first.namespaces), "CPU %.1f×; peak memory %.1f×", float64(r.cpu)/float64(first.cpu), r.peakMiB/first.peakMiB)
		}
		// A size can take an hour, so a run that is ended early still leaves a plot of the others.
		if *plot != "" {
			if err := writePlot(*plot, all); err != nil {
				return err
			}
		}
	}
	return nil
}

// result holds what the plot shows. Everything is printed as it is measured.
type result struct {
	namespaces               int
	compared                 bool
	floor, baseline, stagger time.Duration
	// cpu and peakMiB are the operator's, through bring-up, a rollout and a window.
	cpu     time.Duration
	peakMiB float64
}

func report(what, format string, args ...any) {
	fmt.Printf("  %-44s %s\n", what, fmt.Sprintf(format, args...))
}
