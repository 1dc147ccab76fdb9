package dashboard

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// maxNames is how many namespaces a remark on a wave names.
const maxNames = 5

// entries is all that the page shows, under keys that begin with the sort of entry.
type entries map[string]json.RawMessage

func encode(value any) json.RawMessage {
	// Only a time past the year 9999 fails, and the entry is then left out.
	data, _ := json.Marshal(value)
	return data
}

// view makes the entries for one page. It remembers the last ones, so that it works only on what
// has changed.
type view struct {
	*cluster
	viewer viewer
	week   explain.Span

	rows      map[*v1alpha1.Context]encodedRow
	schedules entries
}

type encodedRow struct {
	data        json.RawMessage
	scheduleKey string
}

func (v *view) entries(now time.Time) entries {
	all := entries{"viewer/": encode(v.viewer)}
	rows, schedules := map[*v1alpha1.Context]encodedRow{}, entries{}
	schedule := func(key string, compute func() scheduleEntry) {
		switch {
		case schedules[key] != nil:
		case v.schedules[key] != nil:
			schedules[key] = v.schedules[key]
		default:
			schedules[key] = encode(compute())
		}
		all["schedule/"+key] = schedules[key]
	}
	addPauses := func(list []explain.Pause, resumable bool) {
		for _, h := range list {
			entry := pauseEntry{Pause: h, Resumable: resumable && !h.InSpec}
			entry.Reason, entry.By = edit.SplitReason(h.Reason)
			all[fmt.Sprintf("hold/%s/%s/%s/%t/%t", h.Kind, h.Namespace, h.Name, h.Suspends, h.InSpec)] = encode(entry)
		}
	}
	windowObject := func(
		kind string,
		object *metav1.ObjectMeta,
		spec v1alpha1.ReconcileWindowSpec,
		status v1alpha1.ReconcileWindowStatus,
	) {
		key := digest(spec.Windows)
		schedule(key, func() scheduleEntry { return v.scheduleOfWindows(spec.Windows) })
		all["window/"+object.Namespace+"/"+object.Name] = encode(windowEntry{
			Kind:      kind,
			Namespace: object.Namespace,
			Name:      object.Name,
			AppliesTo: spec.AppliesTo,
			Objects:   spec.Objects,
			Active:    status.Active,
			Contexts:  status.Contexts,
			Schedule:  key,
			Problems:  explain.Problems(status.Conditions),
		})
	}

	members := map[string][]*v1alpha1.Context{}
	for _, c := range v.contexts.All() {
		members[c.Name] = append(members[c.Name], c)
		row, known := v.rows[c]
		if !known {
			// Contexts under the same windows and pauses share one entry.
			row.scheduleKey = digest(explain.BasisOf(c))
			row.data = encode(rowOf(c, row.scheduleKey, now))
		}
		rows[c], all["context/"+c.Namespace+"/"+c.Name] = row, row.data
		schedule(row.scheduleKey, func() scheduleEntry { return v.scheduleOfContext(c, now) })
		addPauses(explain.PausesOn(c, now), true)
		addPauses(slices.DeleteFunc(explain.PausesInStatus(c), v.watchesOrigin), false)
	}
	for class, contexts := range members {
		all["members/"+class] = encode(membersEntry{explain.Savings(contexts), explain.Refused(contexts)})
	}
	for _, class := range v.classes.All() {
		all["class/"+class.Name] = encode(classEntryOf(class, now))
		addPauses(explain.PausesOn(class, now), true)
	}
	for _, namespace := range v.namespaces.All() {
		addPauses(explain.PausesOn(namespace, now), true)
	}
	for _, w := range v.windows.All() {
		windowObject(v1alpha1.KindReconcileWindow, &w.ObjectMeta, w.Spec, w.Status)
	}
	for _, w := range v.clusterWindows.All() {
		windowObject(v1alpha1.KindClusterReconcileWindow, &w.ObjectMeta, w.Spec, w.Status)
	}
	v.rows, v.schedules = rows, schedules
	return all
}

// watchesOrigin reports whether the page reads the paused object itself, and so needs no status for it.
func (v *view) watchesOrigin(h explain.Pause) bool {
	return h.Kind == v1alpha1.KindContext || h.Kind == v1alpha1.KindControllerClass && v.classes != nil ||
		h.Kind == v1alpha1.KindNamespace && v.namespaces != nil
}

func rowOf(c *v1alpha1.Context, scheduleKey string, now time.Time) contextEntry {
	return contextEntry{
		Explanation: explain.Context(c, now),
		Phase:       explain.Label(c),
		Asleep:      explain.WhyAsleep(c),
		PinState:    explain.PinOf(c),
		Reason:      explain.Headline(c).Reason,
		Current:     c.Status.CurrentVersion,
		Target:      c.Status.TargetVersion,
		Pin:         c.Spec.Version,
		Available:   c.Status.AvailableVersions,
		Wave:        c.Status.Wave,
		Failed:      explain.HasFailed(c),
		Halted:      explain.HaltedSubject(c),
		MaySleep:    c.Status.Sleep != nil,
		Results:     c.Status.Checks,
		Schedule:    scheduleKey,
	}
}

func classEntryOf(class *v1alpha1.ControllerClass, now time.Time) classEntry {
	return classEntry{
		Name:     class.Name,
		Released: class.Status.ReleasedVersion,
		Origin:   explain.Origin(class),
		Signers:  explain.Signers(class),
		Rollouts: explain.Rollouts(class, maxNames, now),
		Holds:    explain.Holds(class, now),
		Shared:   explain.SharedObjects(class, false),
		Checks:   explain.Checks(class, false),
		Problems: slices.DeleteFunc(explain.Problems(class.Status.Conditions), func(message string) bool {
			return explain.SaidByRollout(class, message)
		}),
		Findings: class.Status.Warnings,
	}
}

func digest(value any) string { return fmt.Sprintf("%.12x", sha256.Sum256(encode(value))) }

func (v *view) scheduleOfContext(c *v1alpha1.Context, now time.Time) scheduleEntry {
	s := scheduleEntry{Forecast: explain.BasisOf(c).Forecast(v.week, now)}
	for _, w := range c.Status.Windows {
		s.Lanes = append(s.Lanes, laneOf(w, v.week))
	}
	return s
}

func (v *view) scheduleOfWindows(windows []v1alpha1.Window) (s scheduleEntry) {
	for _, w := range windows {
		s.Lanes = append(s.Lanes, laneOf(v1alpha1.AppliedWindow{Window: w}, v.week))
	}
	return s
}

func laneOf(w v1alpha1.AppliedWindow, week explain.Span) lane {
	spans, err := explain.Active(w.Window, week)
	if err != nil {
		w.Error = err.Error()
	}
	return lane{w, spans}
}
