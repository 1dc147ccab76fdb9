package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

var (
	sleeping = define("stagger_sleeping_contexts", "class", "The Contexts of a class that are asleep.")
	freedCPU = define("stagger_sleep_freed_cpu_cores", "class",
		"The CPU that the sleeping controllers of a class would request.")
	freedMemory = define("stagger_sleep_freed_memory_bytes", "class",
		"The memory that the sleeping controllers of a class would request.")
	wakeUps     = define("stagger_wake_ups_total", "class cause", "Wake-ups begun by this process.")
	wakeLatency = define("stagger_wake_up_duration_seconds", "class",
		"The time from the beginning of a wake-up until the controller is ready.")
)

var (
	wakeCauses = [...]v1alpha1.WakeCause{
		v1alpha1.WakeObjectChanged, v1alpha1.WakeMarkerRemoved, v1alpha1.WakeRequested, v1alpha1.WakePeriodic,
		v1alpha1.WakeRollout, v1alpha1.WakeDeletion, v1alpha1.WakeCannotSleep,
	}
	latencyBounds = [...]float64{0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600}
)

type wakeCounts struct {
	byCause [len(wakeCauses)]int
	// atMost counts the wake-ups that were within each of latencyBounds.
	atMost   [len(latencyBounds)]uint64
	measured uint64
	seconds  float64
}

// CountWakeUp notes that a Context of the class was woken.
func (c *Collector) CountWakeUp(class string, cause v1alpha1.WakeCause) {
	if i := slices.Index(wakeCauses[:], cause); i >= 0 {
		c.count(class, func(t *counters) { t.wakeUps.byCause[i]++ })
	}
}

// ObserveWakeUp notes how long a wake-up took.
func (c *Collector) ObserveWakeUp(class string, took time.Duration) {
	c.count(class, func(t *counters) {
		t.wakeUps.measured, t.wakeUps.seconds = t.wakeUps.measured+1, t.wakeUps.seconds+took.Seconds()
		for i, bound := range latencyBounds {
			if took.Seconds() <= bound {
				t.wakeUps.atMost[i]++
			}
		}
	})
}

// sleep reports on each class that has a Context that may sleep.
func (s *scrape) sleep(contexts []*v1alpha1.Context, byClass map[string]counters) {
	type totals struct{ asleep, milliCPU, memory int64 }
	classes := map[string]totals{}
	for _, c := range contexts {
		if status := c.Status.Sleep; status != nil {
			total := classes[c.Name]
			if status.Since != nil && status.FreedCPU != nil && status.FreedMemory != nil {
				total = totals{
					total.asleep + 1,
					total.milliCPU + status.FreedCPU.MilliValue(),
					total.memory + status.FreedMemory.Value(),
				}
			}
			classes[c.Name] = total
		}
	}
	for class, total := range classes {
		s.put(sleeping, float64(total.asleep), class)
		s.put(freedCPU, float64(total.milliCPU)/1000, class)
		s.put(freedMemory, float64(total.memory), class)
		counts, buckets := byClass[class].wakeUps, map[float64]uint64{}
		for i, cause := range wakeCauses {
			s.put(wakeUps, float64(counts.byCause[i]), class, string(cause))
		}
		for i, bound := range latencyBounds {
			buckets[bound] = counts.atMost[i]
		}
		metric, err := prometheus.NewConstHistogram(wakeLatency.desc, counts.measured, counts.seconds, buckets, class)
		if err == nil {
			s.out <- metric
		}
	}
}
