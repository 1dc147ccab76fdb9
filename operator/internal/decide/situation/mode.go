package situation

import (
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Mode says what may be done to a Context's controller. It is worked out once for each plan, and the
// planner's table of steps says what runs in each.
type Mode string

// The modes.
const (
	// Running is the usual one, and also that of a Context that has yet to start.
	Running Mode = "Running"
	// Rebuilding is for one that has lost its record, and whose revision is not known yet.
	Rebuilding Mode = "Rebuilding"
	// Draining is for a deleted one whose controller runs for as long as objects need it.
	Draining Mode = "Draining"
	// Asleep is for a controller that has no pod, or is losing it, only because it is idle.
	Asleep Mode = "Asleep"
	// Unadopted is for a copy whose namespace may hold somebody else's keys.
	Unadopted Mode = "Unadopted"
	// Stopped is for a pause, a closed window, or a namespace that may not use the class.
	Stopped Mode = "Stopped"
	// Removing is for a deletion that has nothing more to drain.
	Removing Mode = "Removing"
	// Suspended keeps Stagger from writing any of the Context's objects.
	Suspended Mode = "Suspended"
	// StoppedSuspended is a stop during a suspension, which allows no other write.
	StoppedSuspended Mode = "StoppedSuspended"
)

// chooseMode gives the first mode that applies.
func (s *Situation) chooseMode() Mode {
	switch suspended := s.isSuspended(); {
	case suspended && s.Stop != nil:
		return StoppedSuspended
	case suspended:
		return Suspended
	case s.Deleting && s.Record != nil && s.Record.Removing:
		return Removing
	case s.Stop != nil:
		return Stopped
	case s.Unadopted != nil:
		return Unadopted
	case s.Record != nil && s.Record.Sleep != nil:
		return Asleep
	case s.Deleting:
		return Draining
	case s.Record.Rebuilding():
		return Rebuilding
	}
	return Running
}

// isSuspended is false for a tenant's own suspension during the swap away from an excluded version.
func (s *Situation) isSuspended() bool {
	if s.Gate.Suspend == nil {
		return false
	}
	attempt := s.Attempt()
	forced := attempt != nil && attempt.Forced && attempt.State == record.Starting
	return s.Gate.Suspend.ByAdmin || s.Deleting || !forced
}

// IsStopped reports whether the mode is that of a stop.
func (m Mode) IsStopped() bool { return m == Stopped || m == StoppedSuspended }

// IsSuspended reports whether the mode is that of a suspension.
func (m Mode) IsSuspended() bool { return m == Suspended || m == StoppedSuspended }

// NeedsNoPods reports whether the workloads must be at zero for as long as the mode lasts.
func (m Mode) NeedsNoPods() bool { return m.IsStopped() || m == Asleep || m == Removing }
