package chart

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/render/patch"
)

func (j *job) sharedValues() (map[string]any, error) {
	return j.Settings.SharedHelmValues(j.Spec, j.Version, func(name string) string {
		j.sharedStandIns[name] = standIn(name)
		return j.sharedStandIns[name]
	})
}

func (j *job) buildShared(values, extra map[string]any) (*release, error) {
	built, err := j.builder.build(j.Settings.SharedNamespace, []map[string]any{values, extra}, true)
	if err == nil {
		built.Release = j.ofShared.Release
		err = j.place(built, j.Settings.SharedNamespace)
	}
	return built, err
}

// addSharedRelease takes all of it or, under runOnce, what that picks and the CRDs.
func (j *job) addSharedRelease(s *sorted, extra map[string]any) error {
	if !j.Settings.HasSharedRelease() {
		return nil
	}
	values, err := j.sharedValues()
	var builds [2]*release
	for i := 0; i < len(builds) && err == nil; i++ {
		builds[i], err = j.buildShared(values, extra)
	}
	switch {
	case err != nil && j.Settings.HasSharedValues():
		return fmt.Errorf("with helm.sharedValues: %w", err)
	case err != nil:
		return fmt.Errorf("in the release for runOnce: %w", err)
	}
	built, picked := builds[0], map[int]bool{}
	repeated, ofTenants := byKey(builds[1].objects), byKey(s.shared)
	var problems []problem
	if j.Settings.HasSharedValues() {
		problems = built.lookups // With the same values, the tenant's release has shown them.
	}
	for _, o := range built.objects {
		targets := built.RunOnce(o.Unstructured)
		for _, i := range targets {
			picked[i] = true
		}
		counterpart, inBoth := ofTenants[o.key()]
		if len(j.Settings.RunOnce) > 0 && len(targets) == 0 && (!o.isCRD() || inBoth) {
			continue
		}
		delete(s.varying, o.key())
		fault := built.faultOf(o, repeated)
		if used := standInsIn(o, j.sharedStandIns); fault == nil && len(used) > 0 {
			fault = &problem{cause: causeNamesTenant, subject: o.String(), origin: o.origin, detail: placeholders(used)}
		}
		if fault == nil && inBoth && !o.equal(counterpart) {
			if _, _, differs := j.agree(o, counterpart); differs != nil {
				fault, differs.cause = differs, causeInBoth
			}
		}
		if fault != nil && !built.Deletes(o.Unstructured) {
			problems = append(problems, *fault)
		} else if !inBoth {
			s.share(o, o)
		}
	}
	for _, p := range problems {
		p.inShared = true
		s.problems = append(s.problems, p)
	}
	for _, key := range slices.Sorted(maps.Keys(s.varying)) {
		s.problems = append(s.problems, s.varying[key])
	}
	for i, target := range j.Settings.RunOnce {
		if !picked[i] {
			s.warnings = append(s.warnings, fmt.Sprintf("runOnce[%d] (%s) picks nothing in the release that runs "+
				"once; correct the target, or remove it", i, patch.DescribeTarget(target)))
		}
	}
	return nil
}

func standInsIn(o object, standIns map[string]string) (names []string) {
	if len(standIns) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(o.Object) // It was decoded from JSON.
	for _, name := range slices.Sorted(maps.Keys(standIns)) {
		if strings.Contains(string(encoded), standIns[name]) {
			names = append(names, name)
		}
	}
	return names
}
