package situation

import (
	"cmp"
	"fmt"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// This file is about a Context whose version or pin the class's allowedVersions has come to exclude.

// OnExcludedVersion reports whether the record's version may not be started.
func (s *Situation) OnExcludedVersion() bool {
	return s.Record != nil && s.Choice.Resolver != nil && !s.Choice.Resolver.Allows(s.Record.Revision.Version)
}

// leaveExcluded gives the version to move to when the tenant's present request leads nowhere: what the
// last request that was honoured leads to, or else the nearest allowed version. It is empty while there is none.
func (c *Choice) leaveExcluded(s *Situation, resolved version.Resolution) (to string, replacesPin bool) {
	earlier := c.Resolver.Resolve(s.Record.Request)
	c.Needs = append(c.Needs, earlier.Needs...)
	leadsNowhere := func(r version.Resolution) bool {
		return r.Version == "" && r.Obstacle != nil && r.Obstacle.Stalls()
	}
	if !leadsNowhere(earlier) || !leadsNowhere(resolved) {
		return earlier.Version, false
	}
	nearest := c.Resolver.Nearest(cmp.Or(s.Record.Request.Channel, c.Request.Channel))
	c.Needs = append(c.Needs, nearest.Needs...)
	if nearest.Target != "" {
		c.Target = nearest.Target
		if c.Request == s.Record.Request {
			c.Obstacle = nearest.Obstacle
		}
	}
	return nearest.Version, true
}

// explainVoidPin is for a pin that was in force once. The tenant has made no mistake, so it stalls
// the Context only if there is no version to move to.
func (c *Choice) explainVoidPin(s *Situation, excluded bool) {
	message := fmt.Sprintf("version %q is not in force, because the class's allowedVersions (%s) excludes it; "+
		"the nearest allowed version takes its place",
		c.Request.Version, s.Class.Spec.AllowedVersions)
	if !c.Request.ByOverride {
		message = "spec." + message
	} else {
		message = "the override's " + message
	}
	c.Ignored = append(c.Ignored, v1alpha1.IgnoredSetting{Setting: "spec.version", Message: message})
	if !excluded {
		c.Target, c.Obstacle = s.Record.Revision.Version,
			cmp.Or(c.Resolver.SettingsObstacle, conditions.Waiting(v1alpha1.ReasonVersionNotAllowed, message))
	}
}
