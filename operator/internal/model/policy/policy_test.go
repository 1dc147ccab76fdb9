package policy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func withRollout(rollout v1alpha1.Rollout) *v1alpha1.ControllerClass {
	return &v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{Rollout: &rollout}}
}

func TestMaxConcurrentRoundsUp(t *testing.T) {
	for contexts, want := range map[int]int{0: 1, 1: 1, 10: 1, 11: 2, 1000: 100, 100000: maxSlots} {
		if got := MaxConcurrent(&v1alpha1.ControllerClass{}, contexts); got != want {
			t.Errorf("%d Contexts: %d slots, want %d", contexts, got, want)
		}
	}
	if got := MaxConcurrent(withRollout(v1alpha1.Rollout{MaxConcurrent: new(intstr.FromInt(3))}), 100); got != 3 {
		t.Errorf("%d slots, want 3", got)
	}
}

// A duration that the schema takes but the parser does not would silently be no soak at all.
func TestEveryFormOfDurationIsRead(t *testing.T) {
	for text, want := range map[v1alpha1.Duration]time.Duration{
		"":        0,
		"0":       0,
		"500ms":   time.Second / 2,
		"1.5h":    90 * time.Minute,
		"30m1h":   90 * time.Minute,
		"2d":      48 * time.Hour,
		"9999d1s": 9999*24*time.Hour + time.Second,
	} {
		if got := Duration(text); got != want {
			t.Errorf("%q: %s, want %s", text, got, want)
		}
	}
}

func TestEveryNamespaceIsInTheFirstWaveThatMatches(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rollout v1alpha1.Rollout
		for _, i := range random.Perm(4)[:random.IntN(5)] {
			rollout.Waves = append(rollout.Waves, v1alpha1.Wave{
				Name:       []string{"a", "b", "rest", "rest-last"}[i],
				Namespaces: []string{fmt.Sprint(random.IntN(3), "*")}[:random.IntN(2)],
			})
		}
		waves, namespace := Waves(withRollout(rollout)), fmt.Sprint(random.IntN(4), "-team")
		names, want := map[string]bool{}, -1
		for i, wave := range waves {
			names[wave.Name] = true
			if want < 0 && (len(wave.Namespaces) == 0 || wave.Namespaces[0][0] == namespace[0]) {
				want = i
			}
		}
		if got := WaveOf(waves, Tenant{Namespace: namespace}); got != want || got < 0 || len(names) != len(waves) {
			t.Fatalf("seed %d: %s is in wave %d of %+v", seed, namespace, got, waves)
		}
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for field, spec := range map[string]v1alpha1.ControllerClassSpec{
		"spec.allowedVersions":      {AllowedVersions: "newest"},
		"spec.overrides[0].version": {Overrides: []v1alpha1.Override{{Version: "newest"}}},
		"spec.rollout.waves[0]": {
			Rollout: &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Namespaces: []string{"*", "[open"}}}},
		},
	} {
		err := Validate(&v1alpha1.ControllerClass{Spec: spec})
		if err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestAnApprovalNamesAVersionWithOrWithoutItsVAndAnIDAsItIs(t *testing.T) {
	for written, id := range map[string]string{"1.2.0": "1.2.0", "v1.2.0": "1.2.0", "values-1a": "values-1a"} {
		class := &v1alpha1.ControllerClass{}
		class.Spec.Rollout = &v1alpha1.Rollout{Approved: []v1alpha1.Approval{{Wave: "prod", Version: written}}}
		if !Approved(class, "prod", id) || Approved(class, "other", id) {
			t.Errorf("%s does not approve exactly %s for prod", written, id)
		}
	}
}
