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
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// options are the flags that every measurement follows.
type options struct {
	pkg       benchPackage
	runs      int
	unrelated int
	profile   string
	startRate string
	// brief leaves out what is measured only in the last run.
	brief bool
}

func run(ctx context.Context) error {
	flags := pflag.NewFlagSet("bench", pflag.ExitOnError)
	o := options{pkg: findPackage()}
	sizes := flags.IntSlice("sizes", nil,
		"numbers of namespaces at which to compare Stagger with the floor and the baseline")
	growth := flags.IntSlice("growth", nil,
		"numbers of namespaces at which to measure Stagger alone, on a lean control plane")
	chart := flags.Int("chart", 0,
		"number of namespaces at which to compare an upstream chart with the same objects as a plain package")
	sleep := flags.Int("sleep", 0, "number of namespaces at which to measure sleep")
	proxy := flags.Bool("proxy", false, "measure stagger-proxy's memory, and the time that it adds")
	flags.IntVar(&o.runs, "runs", 5, "how often the contenders of --sizes and --chart take turns")
	flags.BoolVar(&o.brief, "brief", false, "measure only bring-up and a rollout")
	flags.IntVar(&o.unrelated, "unrelated", 20000, "pods and Secrets of others, added at the first size")
	flags.StringVar(&o.profile, "pprof", "0", "the operator's --pprof-bind-address")
	flags.StringVar(&o.startRate, "start-rate", "",
		"the operator's --start-rate, if not its default; the floor and the baseline have no such limit")
	limit := flags.Duration("timeout", 4*time.Hour, "when to give up")
	plot := flags.String("plot", "", "SVG `file` for a plot of the results")
	baseline := flags.String("be-baseline", "", "run as the baseline's operator, with this kubeconfig")
	if err := flags.Parse(os.Args[1:]); err != nil {
		return err
	}
	if *baseline != "" {
		return serveBaseline(ctx, *baseline, o.pkg)
	}
	all := slices.Concat(*sizes, *growth)
	if len(all)+*chart+*sleep == 0 && !*proxy || min(*chart, *sleep) < 0 ||
		slices.ContainsFunc(all, func(size int) bool { return size < 1 }) || o.runs < 1 {
		return errors.New("give --sizes or --growth, as numbers of namespaces with commas between them, " +
			"or --chart or --sleep with one number, or --proxy; --runs must be at least 1")
	}
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()

	fmt.Printf("package %s, version %s\n", o.pkg.class, o.pkg.newer)
	var results []result
	for i, size := range all {
		r := result{namespaces: size, compared: i < len(*sizes), samples: samples{}}
		measure := measureAlone
		if r.compared {
			measure = compare
		}
		if err := measure(ctx, o, &r); err != nil {
			return err
		}
		o.unrelated = 0
		results = append(results, r)
		if i > len(*sizes) && !o.brief {
			first := results[len(*sizes)]
			report(fmt.Sprintf("growth from %d namespaces", first.namespaces), "CPU %.1f×; peak memory %.1f×",
				float64(r.cpu)/float64(first.cpu), r.peakMiB/first.peakMiB)
		}
		// A size can take an hour, so a run that is ended early still leaves a plot of the others.
		if *plot != "" {
			if err := writePlot(*plot, results); err != nil {
				return err
			}
		}
	}
	if *chart > 0 {
		if err := compareChart(ctx, o, *chart); err != nil {
			return err
		}
	}
	if *sleep > 0 {
		if err := measureSleep(ctx, o, *sleep); err != nil {
			return err
		}
	}
	if *proxy {
		return measureProxy(ctx)
	}
	return nil
}

// compare lets the contenders take turns, so that a slow spell of the machine hits them alike.
func compare(ctx context.Context, o options, r *result) error {
	for run := 1; run <= o.runs; run++ {
		fmt.Printf("\n%d namespaces, run %d of %d\n", r.namespaces, run, o.runs)
		for _, measure := range []func(*bench) error{
			(*bench).measureFloor, (*bench).measureBaseline, (*bench).measureStagger,
		} {
			b := &bench{ctx: ctx, options: o, result: r}
			b.brief = o.brief || run < o.runs
			if err := b.onFreshCluster(measure); err != nil {
				return err
			}
		}
	}
	fmt.Printf("\n%d namespaces, the median and range of %d runs\n", r.namespaces, o.runs)
	r.samples.report(floorTime, baselineTime, baselineRatio, staggerTime, staggerRatio, bringUpRequests,
		statusRequests, readyRequests, bringUpCPU, rolloutTime, rolloutRequests, rolloutPeak)
	return nil
}

func measureAlone(ctx context.Context, o options, r *result) error {
	fmt.Printf("\n%d namespaces, on a lean control plane\n", r.namespaces)
	return (&bench{ctx: ctx, options: o, result: r}).onFreshCluster((*bench).measureStagger)
}

// result is what has been measured at one size. Everything is also printed as it is measured.
type result struct {
	namespaces int
	compared   bool
	samples    samples
	// floor and stagger are the times of bring-up in the latest run.
	floor, stagger time.Duration
	// cpu and peakMiB are the operator's, through bring-up, a rollout and a window.
	cpu     time.Duration
	peakMiB float64
}

func report(what, format string, args ...any) {
	fmt.Printf("  %-44s %s\n", what, fmt.Sprintf(format, args...))
}
