package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// CheckIsOn reports whether the class has left one of the default checks on.
func CheckIsOn(class *v1alpha1.ControllerClass, name v1alpha1.CheckName) bool {
	disabled := Checks(class).Disabled
	return disabled == nil || !slices.Contains(*disabled, name)
}

// Checks gives the class's settings of its checks, of which each may be nil.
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

// QueryScope is everything that a query or a probe may refer to. It has no room for a tenant's values,
// which could otherwise rewrite either.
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
	for _, name := range slices.Sorted(maps.Keys(check.Headers)) {
		if err := validateHeader(name, check.Headers[name]); err != nil {
			return fmt.Errorf("headers: %w", err)
		}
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

var headerName = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$`)

func validateHeader(name, value string) error {
	const maxValue = 1024
	switch lower := strings.ToLower(name); {
	case !headerName.MatchString(name):
		return fmt.Errorf("%.64q is not the name of a header", name)
	case slices.Contains([]string{"authorization", "proxy-authorization", "cookie"}, lower):
		return fmt.Errorf("%s would show credentials to all who may read the class; put them in secretRef", name)
	case lower == "host" || lower == "transfer-encoding" || strings.HasPrefix(lower, "content-"):
		return fmt.Errorf("%s is part of the request itself; remove it", name)
	case len(value) > maxValue || strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("the value of %s must be one line of at most %d bytes", name, maxValue)
	case placeholder.MatchString(QueryScope{}.Expand(value)):
		return fmt.Errorf("%s may use only ${NAMESPACE}, ${CONTROLLER_NAMESPACE}, ${INSTANCE} and ${VERSION}", name)
	}
	return nil
}

// UncheckedSoaks warns of a class whose soaks would pass a controller that is ready and fails at everything.
func UncheckedSoaks(class *v1alpha1.ControllerClass) []string {
	if checks := Checks(class); CheckIsOn(class, v1alpha1.CheckObjects) || checks.Probe != nil ||
		checks.Prometheus != nil {
		return nil
	}
	return []string{"the check Objects is disabled, and the class has neither a probe nor a query, " +
		"so a soak passes any version whose pod stays ready; add rollout.checks.probe"}
}
