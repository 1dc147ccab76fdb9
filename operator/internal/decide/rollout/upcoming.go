package rollout

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Upcoming gives each revision that some member may take next.
func Upcoming(members []Member) (revisions []record.Revision) {
	for _, member := range members {
		for _, revision := range member.Upcoming {
			if !slices.ContainsFunc(revisions, revision.Equal) {
				revisions = append(revisions, revision)
			}
		}
	}
	return revisions
}
