package render

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestIDFollowsOnlyWhatRenders(t *testing.T) {
	plain := settingsFrom(t, "").ID()
	for spec, same := range map[string]bool{
		"{values: {}, patches: []}": true,
		"{paused: true, tenantValues: [A], ignore: [{paths: [/a]}], adopt: true}": true,
		"overrides: [{namespaces: [a], version: 1.0.0}]":                          true,
		"values: {A: a}":                false,
		"imageRegistry: m.example":      false,
		"overrides: [{values: {A: a}}]": false,
	} {
		s := settingsFrom(t, spec)
		if (s.ID() == plain) != same {
			t.Errorf("%s: %s against %s", spec, s.ID(), plain)
		}
		data, _ := json.Marshal(s)
		var stored Settings
		if err := json.Unmarshal(data, &stored); err != nil || stored.ID() != s.ID() {
			t.Errorf("%s: storing changed the ID: %v", spec, err)
		}
	}
}

func TestMatchingOverrides(t *testing.T) {
	s := settingsFrom(t, `
overrides:
- {version: 1.0.0}
- {namespaces: [big-*], values: {A: a}}
- {namespaces: [big-*], namespaceSelector: {matchLabels: {env: prod}}, values: {A: a}}
- {values: {A: a}}`)
	prod := map[string]string{"env": "prod"}
	got := [][]int{
		s.MatchingOverrides("big-a", prod), s.MatchingOverrides("big-a", nil), s.MatchingOverrides("small", prod),
	}
	if !slices.EqualFunc(got, [][]int{{0, 1, 2}, {0, 2}, {2}}, slices.Equal) {
		t.Errorf("got %v", got)
	}
}

func TestValidate(t *testing.T) {
	doubling := "values:\n  A0: xx\n"
	for i := 1; i < 60; i++ {
		doubling += fmt.Sprintf("  A%d: ${A%d}${A%[2]d}\n", i, i-1)
	}
	for spec, want := range map[string]string{
		`values: {A: "${B}", B: "${A}"}`: "circle (A -> B -> A)",
		`{values: {A: "${B}"}, overrides: [{values: {B: "${A}"}}]}`: "the override for all namespaces: " +
			"values refer to each other",
		`values: {A: "${"}`:                                "the value of A: a placeholder must look like",
		doubling:                                           "grows past 2 MiB",
		"values: {INSTANCE: a}":                            "set by Stagger",
		"helm: {values: [a]}":                              "helm.values: it must hold keys and values",
		"helm: {values: {a: {b: '${'}}}":                   "helm.values: a.b: a placeholder must",
		"helm: {sharedValues: {a: '${NAMESPACE}'}}":        "runs once for all tenants",
		"kustomize: {path: ../up}":                         "within the version's folder",
		"{helm: {}, clusterRights: confine}":               "must be Proxy, Refuse, Confine or Allow",
		"controllerNamespace: ${VERSION}":                  "no placeholder but",
		"imageRegistry: https://m.example":                 "must be a host",
		"overrides: [{namespaces: ['['], values: {A: a}}]": "not a valid glob",
		"overrides: [{namespaceSelector: {matchLabels: {a: b c}}, values: {A: a}}]": "namespaceSelector",
		`patches: [{patch: "spec: {}"}]`:                                            "give it a target",
		`patches: [{patch: "[]"}]`:                                                  "needs a target",
		`patches: [{target: {}, patch: "text"}]`:                                    "either part of an object",
		`patches: [{target: {}, patch: "a: ["}]`:                                    "patches[0]: not valid YAML",
		`patches: [{target: {}, patch: "[{op: set, path: /a}]"}]`:                   "operation 1: op must be",
		`patches: [{target: {}, patch: "[{op: add, path: a.b}]"}]`:                  "JSON pointer",
		`patches: [{target: {name: "*"}, patch: "{}"}]`:                             "not a regular expression",
		`patches: [{target: {labelSelector: "a b"}, patch: "{}"}]`:                  "target.labelSelector",
	} {
		wantError(t, settingsFrom(t, spec).Validate(), want)
	}
}

func TestInstance(t *testing.T) {
	valid := regexp.MustCompile(`^[a-z][-a-z0-9]{0,12}-[a-z2-7]{10}$`)
	long := strings.Repeat("n", 62)
	seen := map[string]bool{}
	for _, pair := range [][2]string{
		{"a", "b-c"},
		{"a-b", "c"},
		{"b", "b-c"},
		{"a", "123"},
		{"a", "n123"},
		{"a", long + "1"},
		{"a", long + "2"},
		{"a", "twelve-chars-x"},
	} {
		instance := Instance(pair[0], pair[1])
		if !valid.MatchString(instance) || seen[instance] {
			t.Errorf("%v: %s", pair, instance)
		}
		seen[instance] = true
	}
}

func TestACharacterThatHelmWouldChangeIsRefusedByName(t *testing.T) {
	wantError(t, settingsFrom(t, `helm: {values: {env: [{value: "a\u0085b"}]}}`).Validate(),
		"helm.values: env[0].value: the character U+0085 cannot pass through Helm")
	wantError(t, settingsFrom(t, `{values: {A: "it\u0092s"}, helm: {sharedValues: {motto: "${A}"}}}`).Validate(),
		"helm.sharedValues: motto: the character U+0092 cannot pass through Helm")
}
