package classes

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// otherVersions is what the versions besides the head need of the shared objects.
type otherVersions struct {
	// running are in use, and asked are waited for.
	running, asked []shared.Version
	covered        []string
	refused        map[string]*inventory.Refusal
	// unknown is true if a version in use cannot be rendered.
	unknown bool
}

func (p *pass) otherVersions(ctx context.Context, head, settings string) (otherVersions, error) {
	others, channelHeads := otherVersions{refused: map[string]*inventory.Refusal{}}, rollout.ChannelHeads(p.next)
	for _, version := range p.needed() {
		inUse := slices.IndexFunc(p.inUse, func(revision record.Revision) bool { return revision.Version == version })
		if inUse < 0 && channel.Compare(version, head) > 0 {
			continue
		}
		other, err := p.sharedVersion(ctx, version, settings)
		if refusal, _ := inventory.RefusalIn(err); refusal != nil && inUse >= 0 {
			// The class's new settings need not fit a version that runs with older ones.
			other, err = p.sharedVersion(ctx, version, p.inUse[inUse].Settings)
		}
		refusal, err := inventory.RefusalIn(err)
		if err != nil && !errors.Is(err, store.ErrGone) {
			return others, err
		}
		if err == nil {
			// A Context that is covered although its version is invalid finds that out for itself.
			others.covered = append(others.covered, version)
		}
		other.Released = slices.Contains(channelHeads, version)
		switch {
		case err != nil || refusal != nil:
			others.unknown = others.unknown || inUse >= 0
		case inUse >= 0 || version == head:
			others.running = append(others.running, other)
		default:
			others.asked = append(others.asked, other)
		}
	}
	if !others.unknown {
		return others, nil
	}
	live, err := p.liveRoles(ctx)
	others.running = append(others.running, live)
	return others, err
}

// liveRoles stands in for a version whose rules are not known: whatever the roles allow, it may need.
func (p *pass) liveRoles(ctx context.Context) (roles shared.Version, _ error) {
	for _, object := range p.next.Shared.Objects {
		if !shared.IsRole(object.Key().GroupKind) || object.Borrowed || object.Prune {
			continue
		}
		live, err := p.Objects.Read(ctx, object.Ref)
		if client.IgnoreNotFound(err) != nil {
			return roles, err
		} else if err == nil && p.Objects.Get(object.Key()) != nil && !shared.Drifted(object, p.Objects.Get(object.Key())) {
			roles.Objects = append(roles.Objects, live)
		}
	}
	roles.RulesOnly = true
	return roles, nil
}
