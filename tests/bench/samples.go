package main

import (
	"fmt"
	"slices"
)

// figure names something that is measured once in each run.
type figure struct{ label, format string }

var (
	floorTime       = figure{"bring-up by the floor", "%.1f s"}
	baselineTime    = figure{"bring-up by the baseline", "%.1f s"}
	baselineRatio   = figure{"  over the floor of the same run", "%.2f×"}
	staggerTime     = figure{"bring-up by Stagger", "%.1f s"}
	staggerRatio    = figure{"  over the same run's floor", "%.2f×"}
	bringUpRequests = figure{"  requests a namespace", "%.1f"}
	statusRequests  = figure{"  until its workload exists and has status", "%.1f"}
	readyRequests   = figure{"  until it is Ready", "%.1f"}
	bringUpCPU      = figure{"  CPU", "%.2f s"}
	rolloutTime     = figure{"a rollout to all", "%.1f s"}
	rolloutRequests = figure{"  requests for each version change", "%.1f"}
	rolloutPeak     = figure{"  peak memory so far", "%.0f MiB"}
)

// samples has what each run has measured.
type samples map[figure][]float64

func (s samples) add(f figure, value float64) { s[f] = append(s[f], value) }

func (s samples) median(f figure) float64 {
	sorted := slices.Sorted(slices.Values(s[f]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (s samples) report(figures ...figure) {
	for _, f := range figures {
		text := func(value float64) string { return fmt.Sprintf(f.format, value) }
		report(f.label, "%s (%s to %s)", text(s.median(f)), text(slices.Min(s[f])), text(slices.Max(s[f])))
	}
}
