package checks

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestHowAProbeEnds(t *testing.T) {
	written := thing{name: "probe"}.whole()
	delete(written.Object, "status")
	for name, tc := range map[string]struct {
		live  *unstructured.Unstructured
		state v1alpha1.CheckState
		words string
	}{
		"ready":     {thing{name: "probe"}.whole(), v1alpha1.CheckPassing, "became ready"},
		"failing":   {thing{name: "probe", failing: true}.whole(), v1alpha1.CheckFailed, "Ready=False"},
		"no status": {written, v1alpha1.CheckFailed, "no condition"},
		"deleted":   {nil, v1alpha1.CheckInconclusive, "somebody has"},
		"suspended": {
			thing{name: "probe", failing: true, suspended: true}.whole(), v1alpha1.CheckInconclusive, "somebody has",
		},
		"edited": {thing{name: "probe", failing: true, edits: 1}.whole(), v1alpha1.CheckInconclusive, "somebody has"},
	} {
		run := ProbeRun{Objects: []ProbeObject{ReadProbeObject(written, tc.live, nil, minute(1))}}
		disturbed := run.Disturbed([]uint64{ReadProbeObject(written, written, nil, minute(0)).Content})
		got, ended := Probe(run, disturbed, minute(0), 2*time.Minute, minute(2))
		expect(t, name, got, tc.state, tc.words)
		early, endedEarly := Probe(run, disturbed, minute(0), 2*time.Minute, minute(1))
		if !ended || endedEarly != (tc.state == v1alpha1.CheckPassing) || (!endedEarly && early.Wake.IsZero()) {
			t.Errorf("%s ends in time: %t, and before its timeout: %t, with %+v", name, ended, endedEarly, early)
		}
	}
}

func TestAProbeThatCannotBeCreatedIsTriedAgain(t *testing.T) {
	got, ended := Probe(ProbeRun{Problem: "exceeded quota"}, "", minute(0), time.Minute, minute(9))
	expect(t, "a quota", got, v1alpha1.CheckInconclusive, "exceeded quota")
	if ended || got.Wake.IsZero() {
		t.Errorf("it has ended: %t, and wakes at %s", ended, got.Wake)
	}
}
