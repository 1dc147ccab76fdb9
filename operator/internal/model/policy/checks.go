package policy

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Checks gives the class's checks, of which each may be nil.
func Checks(class *v1alpha1.ControllerClass) v1alpha1.Checks {
	if checks := Rollout(class).Checks; checks != nil {
		return *checks
	}
	return v1alpha1.Checks{}
}

// DurationOr gives the fallback for a duration that is absent, and keeps one that is zero.
func DurationOr(text v1alpha1.Duration, fallback time.Duration) time.Duration {
	if text == "" {
		return fallback
	}
	return Duration(text)
}

// QueryScope is everything that a query may refer to. It has no room for a tenant's values, which
// could otherwise rewrite the query.
type QueryScope struct{ Namespace, ControllerNamespace, Instance, Version string }

// placeholder leaves alone the ${1} and ${name} with which label_replace refers to a group.
var placeholder = regexp.MustCompile(`\$\{[A-Z_][^}]*\}`)

// Expand fills in a query's placeholders.
func (s QueryScope) Expand(query string) string {
	return strings.NewReplacer("${NAMESPACE}", s.Namespace, "${CONTROLLER_NAMESPACE}", s.ControllerNamespace,
		"${INSTANCE}", s.Instance, "${VERSION}", s.Version).Replace(query)
}

// Bounds gives the lowest and the highest value that pass a query.
func Bounds(query v1alpha1.Query) (lowest, highest float64, _ error) {
	parse := func(name string, bound *intstr.IntOrString, absent float64) (float64, error) {
		if bound == nil {
			return absent, nil
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(bound.String()), 64)
		if err != nil || math.IsNaN(value) {
			return 0, fmt.Errorf("%s is %.32q, and must be a number such as \"0.1\"", name, bound.String())
		}
		return value, nil
	}
	lowest, err := parse("min", query.Min, math.Inf(-1))
	if err != nil {
		return 0, 0, err
	}
	highest, err = parse("max", query.Max, math.Inf(1))
	if err == nil && lowest > highest {
		err = errors.New("min is above max, so no value could pass")
	}
	return lowest, highest, err
}

func validatePrometheus(check *v1alpha1.PrometheusCheck) error {
	if check == nil {
		return nil
	}
	if DurationOr(check.Interval, time.Second) < time.Second {
		return errors.New("interval: it must be at least 1s")
	}
	for i, query := range check.Queries {
		if _, _, err := Bounds(query); err != nil {
			return fmt.Errorf("queries[%d]: %w", i, err)
		}
		if unknown := placeholder.FindString(QueryScope{}.Expand(query.Query)); unknown != "" {
			return fmt.Errorf("queries[%d]: a query cannot use %.64s; it may use only ${NAMESPACE}, "+
				"${CONTROLLER_NAMESPACE}, ${INSTANCE} and ${VERSION}", i, unknown)
		}
	}
	return nil
}

// UncheckedSoaks warns of waves whose soak would pass a controller that is ready and fails at everything.
func UncheckedSoaks(class *v1alpha1.ControllerClass) (warnings []string) {
	if checks := Checks(class); checks.Objects != nil || checks.Prometheus != nil {
		return nil
	}
	for _, wave := range Rollout(class).Waves {
		if Duration(wave.Soak) > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"wave %s has a soak but no checks, so it passes any version whose pod stays ready; "+
					"add rollout.checks: {objects: {}}", wave.Name))
		}
	}
	return warnings
}
