package plan

import (
	"fmt"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// unavailableRetry is how soon something that cannot be read is looked for again.
const unavailableRetry = 5 * time.Second

// render gives a revision's rendering. Its findings have the action that gets it, or else what brings
// another try if there is an obstacle.
func (p *planner) render(revision record.Revision) (action.Rendering, findings) {
	rendering, rendered := p.Facts.Rendered[revision.ID()]
	switch obstacle := rendering.Obstacle; {
	case !rendered:
		return rendering, do(action.Render{Revision: revision})
	case obstacle == nil:
		return rendering, findings{}
	case obstacle.Waits:
		return rendering, findings{needs: []string{revision.Version}, wake: p.Now.Add(unavailableRetry)}
	default:
		return rendering, findings{refused: true}
	}
}

// renderCurrent makes sure that the record's revision is rendered. purpose says what waits if it cannot be.
func (p *planner) renderCurrent(purpose string) (_ findings, ready bool) {
	rendering, found := p.render(p.Record.Revision)
	switch obstacle := rendering.Obstacle; {
	case obstacle.Stalls():
		found.stall = obstacle
	case obstacle != nil:
		found.activity = conditions.Waiting(obstacle.Reason,
			fmt.Sprintf("%s waits, because %s", purpose, obstacle.Message))
	}
	return found, !found.acts() && rendering.Obstacle == nil
}
