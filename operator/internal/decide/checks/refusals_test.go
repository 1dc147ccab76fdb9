package checks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

func TestEachRefusalComesWithItsRule(t *testing.T) {
	got := ListRefusals(Keep([]refusal.Request{
		{Verb: "watch", Resource: "secrets", Namespace: "a"},
		{Verb: "get", Path: "/livez/ping"},
		{Verb: "update", Group: "example.com", Resource: "things/status"},
		{Verb: "list", Resource: "secrets", Namespace: "a"},
	}, nil))
	want := []v1alpha1.Refusal{
		{
			Request: "list, watch secrets in the namespace a",
			Rule:    `{apiGroups: [""], resources: ["secrets"], verbs: ["list","watch"]}`,
		},
		{
			Request: "update things.example.com/status over the whole cluster",
			Rule:    `{apiGroups: ["example.com"], resources: ["things/status"], verbs: ["update"]}`,
		},
		{Request: "get /livez/ping", Rule: `{nonResourceURLs: ["/livez/ping"], verbs: ["get"]}`},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestWhatAControllerAsksForStaysTextInTheRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		resource := rapid.StringMatching(`[a-z"\\\]\[{}:,#*\n ]{1,20}`).Draw(t, "resource")
		var rule rbacv1.PolicyRule
		listed := ListRefusals([]refusal.Request{{Verb: "get", Resource: resource}})
		if err := yaml.UnmarshalStrict([]byte(listed[0].Rule), &rule); err != nil ||
			!slices.Equal(rule.Resources, []string{resource}) {
			t.Errorf("%s reads as %+v: %v", listed[0].Rule, rule, err)
		}
	})
}

func TestAFloodOfOldRefusalsHidesNoNewOne(t *testing.T) {
	var flood []refusal.Request
	for i := range 200 {
		flood = append(flood, refusal.Request{Verb: "get", Path: fmt.Sprint("/", i, strings.Repeat("x", 5000))})
	}
	before := &record.ProxyLog{Refused: Keep(flood, nil)}
	log := &record.ProxyLog{
		Refused: Keep(append(slices.Clone(before.Refused), refusal.Request{Verb: "get", Path: "/z"}), before),
	}
	result := Refusals(log, before)
	if result.State != v1alpha1.CheckInconclusive || !strings.HasSuffix(result.Message, "get /z") {
		t.Errorf("got %+v", result)
	}
	if len(log.Refused) != maxKept || len(ListRefusals(log.Refused)) != maxListed || len(log.Refused[0].Path) > 300 {
		t.Errorf("%d are kept and %d listed", len(log.Refused), len(ListRefusals(log.Refused)))
	}
}
