package chart

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// cause is a reason why part of a chart cannot work. They are reported in this order.
type cause int

const (
	causeDiffers cause = iota
	causeInBoth
	causeChangesShared
	causeNamesTenant
	causeHook
	causeLookup
	causeRandom
)

// sentences each take the list of what is affected.
var sentences = [...]string{
	causeDiffers: "a cluster has only one object of each name, but every tenant's copy needs its own %s",
	causeInBoth: "the releases of helm.values and of helm.sharedValues both hold, with different content, %s; " +
		"turn it off in one of them",
	causeChangesShared: "this namespace's overrides or values would add or change an object that all tenants share: %s",
	causeNamesTenant: "runOnce picks %s, into which helm.values put something that differs by tenant; " +
		"give the release that runs once its own helm.sharedValues",
	causeHook:   "Stagger runs no Helm hooks, and the chart has %s; turn each off, or delete it with a patch",
	causeLookup: "a template may not read from the cluster, but the chart calls %s",
	causeRandom: "the chart gives something else each time it is rendered, such as a random password, " +
		"a certificate or the time, in %s; give it a fixed value",
}

// problem is one object or call that cannot work.
type problem struct {
	cause cause
	// subject names the object or call, and origin its template.
	subject, origin, detail string
	// inShared is true for a problem of the shared release.
	inShared bool
	// cure is a value that was seen to make the problem go away.
	cure string
}

func problemWith(o object, why cause, detail string) *problem {
	if detail != "" && why != causeHook {
		detail = "differs in " + detail
	}
	return &problem{cause: why, subject: o.String(), origin: o.origin, detail: detail}
}

func (p problem) String() string {
	notes := slices.DeleteFunc([]string{p.origin, p.detail, p.cure}, func(note string) bool { return note == "" })
	if p.inShared && p.cause != causeInBoth {
		notes = slices.Insert(notes, 0, "in the shared release")
	}
	if len(notes) == 0 {
		return p.subject
	}
	return fmt.Sprintf("%s (%s)", p.subject, strings.Join(notes, "; "))
}

// describe gives one sentence for each cause.
func describe(problems []problem) (err error) {
	var affected [len(sentences)][]string
	for _, p := range problems {
		affected[p.cause] = append(affected[p.cause], p.String())
	}
	for why, names := range affected {
		if len(names) > 0 {
			err = errors.Join(err, fmt.Errorf(sentences[why], policy.Some(names)))
		}
	}
	return err
}
