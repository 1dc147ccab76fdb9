package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// This file is the class's reconciler, reduced to what the decisions need, and the shared objects:
// a ConfigMap with the settings, and a server that reads it.

type sharedObjects struct {
	live   map[inventory.Key]*inventory.Live
	memory shared.Memory
	// rendered has the pairs that the class has rendered.
	rendered map[record.Subjects]bool
	// configured is what the ConfigMap holds, and server what the server's pods were started with.
	configured string
	server     sharedServer
	// newestGood is the newest version whose objects have ever passed their trial.
	newestGood string
}

type sharedServer struct {
	record.Subjects
	injected bool
}

// decide is one pass over the class.
func (w *world) decide() {
	before := w.record()
	next := before.Clone()
	next.ControllerNamespace = policy.ControllerNamespace(w.class)
	next.Catalog = record.Catalog{
		Channels: map[string][]string{"stable": w.versions}, Versions: w.versions, Enumerable: true,
		Packages: map[string]record.Package{},
	}
	for _, version := range w.versions {
		next.Catalog.Packages[version] = record.Package{Digest: "digest-" + version}
	}
	in := rollout.Input{Class: w.class, Record: next, Settings: w.settings, Members: w.members()}
	for _, t := range w.tenants {
		if t.orphan {
			in.OrphanVersions = append(in.OrphanVersions, t.record.ReadyVersion)
		}
	}
	in.Record = w.decideRollout(in).Record
	w.checkDecision(before, in.Record)
	between := in.Record.Clone()
	w.runTrial(in)
	w.syncShared(in, w.now)
	decision := w.decideRollout(in)
	next, w.rollouts = decision.Record, decision.Rollouts
	if inventory.Hash(before) != inventory.Hash(next) {
		w.note("class: versions %v, settings %v, halts %v, slots %v, shared %v, refused %v",
			describeReleases(next.Versions), describeReleases(slices.Concat(next.Settings, next.Scoped)),
			next.HaltedIDs(), next.Slots, next.Shared.From, next.Shared.Refused)
		w.records = append(w.records, stored(w, next))
		w.writes++
	}
	w.checkDecision(between, next)
	w.checkAwaited()
	w.class.Status, _ = rollout.Status(
		rollout.Report{Class: w.class, Record: next, Members: in.Members, Rollouts: w.rollouts}, w.now)
}

func describeReleases(releases []record.Release) (words []string) {
	for _, release := range releases {
		if release.Complete {
			words = append(words, release.ID)
		} else {
			words = append(words, fmt.Sprint(release.ID, " in ", release.Reached, release.FirstSoak.Namespaces()))
		}
	}
	return words
}

func (w *world) members() (members []rollout.Member) {
	for _, t := range w.withContext() {
		member, reported := w.reports[t.name]
		if !reported {
			member = rollout.MemberOf(t.name, t.record)
			member.Wave, member.Unreported = w.waves()[w.waveOf(t)].Name, true
		}
		members = append(members, member)
	}
	return members
}

func (w *world) observeShared(in rollout.Input) *shared.Observed {
	state := in.Record
	seen := &shared.Observed{
		Class: w.class, Record: state, State: state.Shared, Heads: rollout.ChannelHeads(state),
		Released: state.ReleasedVersions(), Settings: state.ReleasedSettings(),
		AllReported: rollout.AllReported(in.Members), Live: map[inventory.Key]*inventory.Live{},
		Memory: w.shared.memory, RendersEnded: int64(w.renders), Facts: shared.NewFacts(),
		Upcoming: rollout.Upcoming(in.Members),
	}
	maps.Copy(seen.Live, w.shared.live)
	for _, t := range w.tenants {
		if t.record != nil {
			seen.InUse = append(seen.InUse, t.record.Revisions()...)
			seen.Rebinding = seen.Rebinding || t.record.Rebinding()
		}
	}
	for _, revision := range seen.InUse {
		seen.Needed = append(seen.Needed, revision.Version)
	}
	for _, member := range in.Members {
		seen.Needed = append(seen.Needed, member.Needs...)
	}
	if !seen.AllReported {
		seen.Needed = append(seen.Needed, state.Shared.Covers...)
	}
	seen.Needed = shared.NewestFirst(seen.Needed)
	return seen
}

func (w *world) syncShared(in rollout.Input, now time.Time) {
	seen := w.observeShared(in)
	for range 200 {
		switch a := shared.Next(seen, now).(type) {
		case shared.Done:
			in.Record.Shared, w.shared.memory = a.State, a.Memory
			w.checkShared(in.Record)
			return
		case shared.Render:
			seen.Facts.Rendered[a] = w.renderShared(a, seen)
		case shared.Lookup:
			for _, ref := range a.Refs {
				seen.Live[ref.Key()] = w.shared.live[ref.Key()]
			}
		case shared.Search:
			seen.Facts.Found = new(slices.SortedFunc(maps.Values(w.shared.live), func(a, b *inventory.Live) int {
				return strings.Compare(a.Name, b.Name)
			}))
		case shared.Check:
			for _, write := range a.Writes {
				seen.Facts.Checked[write.ID()] = true
			}
		case shared.Apply:
			for _, write := range a.Writes {
				w.applyShared(write, seen)
			}
		case shared.SetState:
			seen.State = a.State
		case shared.Restart:
			w.restartServer(w.shared.server.Version, seen)
			seen.NoteRestarted(a.Workload, w.shared.live[a.Workload.Key()])
		default:
			w.carryOutTrial(a, seen)
		}
	}
	w.fail("the shared planner goes in circles")
}

func (w *world) renderShared(request shared.Render, seen *shared.Observed) shared.Rendering {
	pair := record.Subjects{Version: request.Version, Settings: request.Settings}
	switch {
	case w.shared.rendered[pair]:
	case w.renders == slow:
		return shared.Rendering{Unavailable: true}
	case w.renders == noRoom:
		return shared.Rendering{Obstacle: w.renders.obstacle()}
	}
	w.shared.rendered[pair] = true
	object := func(apiVersion, kind, name, field string, content map[string]any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}, field: content,
		}}
	}
	pod := map[string]any{
		"containers": []any{map[string]any{"image": request.Version}},
		"volumes":    []any{map[string]any{"configMap": map[string]any{"name": "configuration"}}},
	}
	rules := seen.State.Ignore
	rendering := shared.Rendering{Version: shared.Version{
		Version: request.Version,
		Objects: []*unstructured.Unstructured{
			object("v1", "ConfigMap", "configuration", "data", map[string]any{"settings": request.Settings}),
			object("apps/v1", "Deployment", "server", "spec", map[string]any{"template": map[string]any{"spec": pod}}),
		},
		Ignored: func(*unstructured.Unstructured) (paths inventory.Ignored) {
			for _, rule := range rules {
				paths = append(paths, rule.Paths...)
			}
			return paths
		},
	}}
	if w.shape.tried {
		w.addTriedObjects(&rendering.Version, pair)
	}
	return rendering
}

func (w *world) applyShared(write shared.Write, seen *shared.Observed) {
	w.writes++
	live := &inventory.Live{
		Ref: write.Entry.Ref, Owner: inventory.Owner{Class: w.class.Name}, Package: w.class.Name, Managed: true,
		Content: write.Manifest.GetAnnotations()[inventory.ContentAnnotation], Fingerprint: fmt.Sprint(w.writes),
	}
	w.shared.live[live.Key()] = live
	if !live.IsWorkload() {
		if live.IsConfiguration() {
			w.shared.configured, _, _ = unstructured.NestedString(write.Manifest.Object, "data", "settings")
		}
		live.Version, _, _ = unstructured.NestedString(write.Manifest.Object, "spec", "for")
		live.Finalizers = write.Manifest.GetFinalizers()
		seen.NoteWritten(write, live, false)
		return
	}
	live.Scale = &inventory.Scale{Replicas: 1, Observed: true, Available: 1}
	containers, _, _ := unstructured.NestedSlice(write.Manifest.Object, "spec", "template", "spec", "containers")
	version, _ := containers[0].(map[string]any)["image"].(string)
	injected := len(write.Ignored(write.Manifest)) > 0
	if server := w.shared.server; version != server.Version || (server.injected && !injected) {
		w.restartServer(version, seen)
	}
	w.shared.server.injected = injected
	seen.NoteWritten(write, live, false)
}

func (w *world) restartServer(version string, seen *shared.Observed) {
	was, next := w.shared.server.Subjects, record.Subjects{Version: version, Settings: w.shared.configured}
	w.note("class: the shared server restarts as %v", next)
	goingBack := seen.Record.Halted(was.Version) || seen.Record.Halted(was.Settings) ||
		(next == seen.State.Good && next != was) ||
		(!w.allows(was.Version) && channel.Compare(version, was.Version) < 0)
	if policy.Rollout(w.class).Hold && was.Version != "" && !goingBack && !w.lostRecords {
		w.fail("one gate: the shared server restarts despite the hold")
	}
	w.shared.server.Subjects = next
}

// checkShared holds that the server runs with the settings that the class says are in place.
func (w *world) checkShared(state *record.Class) {
	if w.shape.tried {
		w.checkTried(state.Shared)
	}
	if from := state.Shared.From; from.Settings != "" && from != w.shared.server.Subjects && !w.lostRecords {
		w.fail("one gate: the shared objects are from %v, and the server still runs %v", from, w.shared.server)
	}
}
