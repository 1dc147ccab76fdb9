package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Report is what a class's status is made from.
type Report struct {
	Class   *v1alpha1.ControllerClass
	Record  *record.Class
	Members []Member
	// Orphans are the namespaces whose Context was deleted without its finalizer.
	Orphans    []string
	Rollouts   []v1alpha1.RolloutStatus
	Suspension suspend.State
	// SourcePending is true while the source has not been read as the class now asks.
	SourcePending bool
	// FailedJob describes a shared Job that has failed without halting anything.
	FailedJob string
	// MissingSecrets are the names in classSecrets that have no Secret.
	MissingSecrets []string
	// Err is a passing fault of the last pass.
	Err error
}

// Status gives a class's status, and false if that is about to change by itself.
func Status(r Report, now time.Time) (_ v1alpha1.ControllerClassStatus, settled bool) {
	r.Rollouts = r.rolloutsWithShared()
	status := v1alpha1.ControllerClassStatus{
		ObservedGeneration:   r.Class.Generation,
		Contexts:             int32(len(r.Members)),
		Versions:             countVersions(r.Members),
		Rollouts:             r.Rollouts,
		SharedVersion:        r.Record.Shared.From.Version,
		LastHandledReconcile: r.Record.Catalog.ReconcileToken,
		LastHandledRetry:     r.Record.RetryToken,
		ControllerNamespace:  policy.ControllerNamespace(r.Class),
		Halts:                listHalts(r.Record),
		Warnings:             slices.Concat(r.Record.Catalog.Warnings, r.Record.Shared.Warnings),
		UntestedWebhooks:     r.Record.Shared.Untested,
	}
	// A version counts as released only once its shared objects have been accepted.
	for _, version := range r.Record.ReleasedVersions() {
		if r.Record.Usable(version) && channel.Compare(version, r.Record.Shared.Head) <= 0 {
			status.ReleasedVersion = version
			break
		}
	}
	status.SharedVersionMessage = r.sharedVersionMessage(status.ReleasedVersion)
	status.Signatures = r.signatures()
	if n := len(r.Record.Settings); n > 0 {
		status.Settings = r.Record.Settings[n-1].ID
	}

	// Until the record is rebuilt, status is all that knows of these.
	if published := r.Class.Status; r.Record.IsBlank() {
		status.Halts, status.Settings = published.Halts, published.Settings
		status.LastHandledRetry = published.LastHandledRetry
	}

	source := r.sourceState()
	state := r.state(source, now)
	if why := status.SharedVersionMessage; why != "" && state.Holds == v1alpha1.ConditionReady {
		state.Message += "; " + why
	}
	set := conditions.New(r.Class.Status.Conditions, r.Class.Generation, now)
	set.State(state)
	set.Put(v1alpha1.ConditionSourceReady, source.Holds == v1alpha1.ConditionReady, source.Reason, source.Message)
	i := slices.IndexFunc(r.Rollouts, func(rollout v1alpha1.RolloutStatus) bool {
		return rollout.State == v1alpha1.RolloutProgressing
	})
	if i >= 0 {
		set.Put(v1alpha1.ConditionUpToDate, false, v1alpha1.ReasonRollingOut, r.describeWait(r.Rollouts[i]))
	} else if state.Holds != v1alpha1.ConditionReady {
		set.Put(v1alpha1.ConditionUpToDate, false, state.Reason, "")
	} else {
		set.Put(v1alpha1.ConditionUpToDate, true, v1alpha1.ReasonUpToDate, "no rollout is under way")
	}
	set.Suspended(r.suspension())
	status.Conditions = set.List()
	return status, state.Reason != v1alpha1.ReasonStarting && state.Reason != v1alpha1.ReasonWaitingForShared &&
		AllReported(r.Members)
}

func (r Report) describeWait(rollout v1alpha1.RolloutStatus) string {
	message := r.Record.Describe(rollout.Version) + ": " + rollout.Message
	if rollout.Command != "" {
		message += "; to go on, run: " + rollout.Command
	}
	return message
}

func countVersions(members []Member) (counts []v1alpha1.VersionCount) {
	byVersion := map[string]int32{}
	for _, member := range members {
		if member.ReadyVersion != "" {
			byVersion[member.ReadyVersion]++
		}
	}
	for _, version := range slices.Backward(slices.SortedFunc(maps.Keys(byVersion), channel.Compare)) {
		counts = append(counts, v1alpha1.VersionCount{Version: version, Contexts: byVersion[version]})
	}
	return counts
}

// maxListedHalts is the schema's bound on status.halts.
const maxListedHalts = 16

func listHalts(state *record.Class) (halts []v1alpha1.HaltStatus) {
	latestFirst := state.HaltedIDs()
	slices.Reverse(latestFirst)
	for _, subject := range latestFirst[:min(len(latestFirst), maxListedHalts)] {
		halt := state.Halts[subject]
		var channels []string
		for _, release := range state.Versions {
			if release.ID == subject && release.Offered {
				channels = append(channels, release.Channel)
			}
		}
		halts = append(halts, v1alpha1.HaltStatus{
			Version: subject, Kind: string(halt.Kind), Message: conditions.Shorten(halt.Message, conditions.MaxMessage),
			OfferedIn: strings.Join(channels, ","),
		})
	}
	return halts
}

// suspension is empty unless the class is suspended.
func (r Report) suspension() string {
	if !r.Suspension.Active {
		return ""
	}
	message := "suspended by the annotation " + v1alpha1.SuspendAnnotation
	if r.Suspension.Reason != "" {
		message += fmt.Sprintf(" (%.200q)", r.Suspension.Reason)
	}
	switch {
	case r.Suspension.UntilError != nil:
		message += fmt.Sprintf(", with no end: %v", r.Suspension.UntilError)
	case !r.Suspension.Until.IsZero():
		message += " until " + r.Suspension.Until.UTC().Format(time.RFC3339)
	}
	return message
}

// state gives the first that applies of the things worth knowing about a class.
func (r Report) state(source conditions.State, now time.Time) conditions.State {
	shared := r.Record.Shared
	if message := r.suspension(); message != "" {
		if r.Class.DeletionTimestamp != nil || shared.Head == "" {
			return conditions.Idle(v1alpha1.ReasonSuspended, message)
		}
		return conditions.Ready(v1alpha1.ReasonSuspended, message)
	}
	if r.Class.DeletionTimestamp != nil && len(r.Members)+len(r.Orphans) == 0 {
		if r.Err != nil {
			return conditions.Working(v1alpha1.ReasonDeleting, r.Err.Error())
		}
		return conditions.Working(v1alpha1.ReasonDeleting, shared.Finalizing)
	}
	if r.Class.DeletionTimestamp != nil {
		namespaces := make([]string, len(r.Members))
		for i, member := range r.Members {
			namespaces[i] = member.Namespace
		}
		return conditions.Working(v1alpha1.ReasonDeleting, "waiting for its Contexts to be deleted, in "+
			policy.Some(append(namespaces, slices.Sorted(slices.Values(r.Orphans))...)))
	}
	if r.Record.Invalid != "" {
		return conditions.Stalled(v1alpha1.ReasonInvalidClass, r.Record.Invalid)
	}
	if obstacle, _ := conditions.ObstacleIn(r.Err); obstacle != nil && obstacle.ByAdmin {
		return conditions.Stalled(obstacle.Reason, obstacle.Message)
	}
	if r.Err != nil {
		return conditions.Working(v1alpha1.ReasonRetrying, r.Err.Error())
	}
	if shared.Leak != "" {
		return conditions.Stalled(v1alpha1.ReasonCopiesNotIsolated,
			"the class takes no new version or tenant, because "+shared.Leak)
	}
	if stall, stalled := r.rolloutStall(); stalled && !r.SourcePending {
		return stall
	}
	if missing := policy.MissingClassSecrets(r.MissingSecrets); missing != nil {
		return conditions.Stalled(missing.Reason, missing.Message)
	}
	if source.Holds != v1alpha1.ConditionReady {
		return source
	}
	released := r.Record.ReleasedVersions()
	switch {
	case shared.NotReady != "" && shared.From != shared.Good && !now.Before(shared.Since.Add(policy.Deadline(r.Class))):
		return conditions.Stalled(v1alpha1.ReasonProgressDeadlineExceeded, fmt.Sprintf(
			"the shared workloads of version %s were not ready within %s, and no Context swaps until they are: %s",
			shared.From.Version, policy.Deadline(r.Class), shared.NotReady))
	case shared.NotReady != "":
		return conditions.Working(v1alpha1.ReasonWaitingForShared, shared.NotReady)
	case len(r.Record.Settings) == 0 && !AllReported(r.Members):
		return conditions.Working(v1alpha1.ReasonStarting, "waiting for every Context to be looked at")
	case len(released) == 0 && len(r.Rollouts) == 0:
		return conditions.Stalled(v1alpha1.ReasonVersionNotFound, fmt.Sprintf(
			"no channel lists a version of package %s that allowedVersions permits; add one, or check spec.package",
			policy.Package(r.Class)))
	case len(released) > 0 && !shared.Refused[released[0]].IsHold() &&
		(channel.Compare(shared.Head, released[0]) < 0 || r.Record.Shared.From.Settings == ""):
		return conditions.Working(v1alpha1.ReasonStarting, "preparing version "+released[0])
	}
	return conditions.Ready(v1alpha1.ReasonReady, r.readyMessage())
}

func (r Report) readyMessage() string {
	message := "Contexts of this class can run"
	if r.Class.Spec.Paused {
		message = "spec.paused stops every Context of this class"
	}
	if len(r.Orphans) > 0 {
		message += fmt.Sprintf("; the controllers of %s have no Context, which was deleted without its finalizer: "+
			"create it again, to keep them or to delete them properly",
			policy.Some(slices.Sorted(slices.Values(r.Orphans))))
	}
	return message
}

// rolloutStall finds a halt, a refusal or a failure that nothing newer has made moot.
func (r Report) rolloutStall() (conditions.State, bool) {
	stallOn := func(state v1alpha1.RolloutState, reason, format string) (conditions.State, bool) {
		i := slices.IndexFunc(r.Rollouts, func(rollout v1alpha1.RolloutStatus) bool { return rollout.State == state })
		if i < 0 {
			return conditions.State{}, false
		}
		subject := r.Rollouts[i].Version
		instead := "Release a newer one"
		if record.ChangeKind(r.Rollouts[i].Kind).IsScoped() {
			instead = "Undo it"
		}
		return conditions.Stalled(reason,
			fmt.Sprintf(format+". "+instead+", or run kubectl stagger retry --class %s --version %s",
				r.Record.Describe(subject), r.Rollouts[i].Message, r.Class.Name, subject)), true
	}
	if stall, halted := stallOn(v1alpha1.RolloutHalted, v1alpha1.ReasonHalted, "%s is halted, because %s"); halted {
		return stall, true
	}
	shared := r.Record.Shared
	for _, subject := range slices.Concat(r.Record.ReleasedSettings(), ChannelHeads(r.Record)) {
		if obstacle := r.Record.Obstacle(subject); obstacle != nil && !obstacle.IsHold() {
			return conditions.Stalled(obstacle.Reason, r.Record.Describe(subject)+": "+obstacle.Message), true
		}
	}
	if shared.Trouble != nil {
		return conditions.Stalled(shared.Trouble.Reason,
			"the shared objects cannot be repaired: "+shared.Trouble.Message), true
	}
	for _, member := range r.Members {
		for _, id := range slices.Sorted(maps.Keys(member.Blocked)) {
			if obstacle := member.Blocked[id]; obstacle.ByAdmin {
				message := fmt.Sprintf("namespace %s cannot take %s: %s",
					member.Namespace, r.Record.Describe(id), obstacle.Message)
				return conditions.Stalled(obstacle.Reason, message), true
			}
		}
	}
	if r.FailedJob != "" {
		return conditions.Stalled(v1alpha1.ReasonRolloutFailed, r.FailedJob), true
	}
	return stallOn(v1alpha1.RolloutFailed, v1alpha1.ReasonRolloutFailed, "%s: %s")
}
