package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

type family struct {
	name   string
	labels []string
	kind   prometheus.ValueType
	desc   *prometheus.Desc
}

var families []*family

func define(name, labels, help string) *family {
	f := &family{name: name, labels: strings.Fields(labels), kind: prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		f.kind = prometheus.CounterValue
	}
	f.desc = prometheus.NewDesc(name, help, f.labels, nil)
	families = append(families, f)
	return f
}

var (
	leader = define("stagger_leader", "", "1 on the replica that reconciles, which alone reports the other series.")

	contextInfo = define("stagger_context_info", "namespace context version phase",
		"1 for each Context, with the last version that became ready.")
	contextStopped = define("stagger_context_stopped_since_timestamp_seconds",
		"namespace context reason expires",
		"Since when a Context has been stopped, why, and whether that ends by itself.")
	contextSuspended = define("stagger_context_suspended_since_timestamp_seconds",
		"namespace context set_on expires",
		"Since when a Context has been suspended, the kind of object that has the annotation, "+
			"and whether that expires.")
	contextStalled = define("stagger_context_stalled", "namespace context reason",
		"1 while a person must act on a Context.")
	contextBehind = define("stagger_context_behind", "namespace context target reason",
		"1 while a version or a change of settings is still to come for a Context.")
	contextCheck = define("stagger_context_check", "namespace context check state",
		"1 for each check of a Context's latest revision, with its state.")
	contextCheckedObjects = define("stagger_context_checked_objects", "namespace context",
		"The managed objects that the objects check last saw.")

	classInfo        = define("stagger_class_info", "class released_version", "1 for each ControllerClass.")
	classStalled     = define("stagger_class_stalled", "class reason", "1 while a person must act on a class.")
	classSourceError = define("stagger_class_source_error", "class reason",
		"1 while a class's source cannot be read or used.")
	swaps     = define("stagger_swaps_total", "class", "Swaps begun by this process.")
	rollbacks = define("stagger_rollbacks_total", "class", "Rollbacks begun by this process.")

	rolloutHeld   = define("stagger_rollout_held", "class", "1 while spec.rollout.hold is set, else 0.")
	rolloutHalted = define("stagger_rollout_halted", "class channel version",
		"1 if a version or a change of settings has halted, else 0.")
	waveContexts = define("stagger_rollout_wave_contexts", "class channel version wave state",
		"The Contexts of a wave that are updated, failed, skipped or pending.")
	waveReached = define("stagger_rollout_wave_reached", "class channel version wave",
		"1 once a wave may take the version, else 0.")
	waveNeedsApproval = define("stagger_rollout_wave_needs_approval", "class channel version wave",
		"1 while only an approval keeps the version out of a wave, else 0.")

	windowActive = define("stagger_window_active", "kind namespace window",
		"1 while any window of the object is active, else 0.")
	windowContexts = define("stagger_window_contexts", "kind namespace window",
		"The Contexts that a window object reaches.")
	windowStalled = define("stagger_window_stalled", "kind namespace window", "1 while a window object needs a person.")
	windowEndless = define("stagger_window_endless_deny_since_timestamp_seconds", "kind namespace window",
		"When the object's first deny window without an end began or begins.")
)
