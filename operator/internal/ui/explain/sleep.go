package explain

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// sleep says since when a controller sleeps or what keeps it awake, and what woke it last.
func sleep(c *v1alpha1.Context) (lines []string) {
	if awake := KeptAwakeBy(c); awake != "" {
		lines = append(lines, "not asleep: "+awake)
	}
	status := c.Status.Sleep
	if status == nil {
		return lines
	}
	if c.Status.Phase == v1alpha1.PhaseSleeping && status.Since != nil {
		lines = append(lines, "asleep since "+stamp(status.Since.Time)+freed(c))
	}
	if status.NextWakeUp != nil {
		lines = append(lines, "wakeEvery wakes it at "+stamp(status.NextWakeUp.Time))
	}
	if last := status.LastWakeUp; last != nil {
		lines = append(lines, fmt.Sprintf("last woken at %s (%s): %s", stamp(last.Time.Time), last.Cause, last.Message))
	}
	return lines
}

// WhyAsleep says why a controller sleeps. It is empty for one that does not.
func WhyAsleep(c *v1alpha1.Context) string {
	if asleep := condition(c, v1alpha1.ConditionSleeping, metav1.ConditionTrue); asleep != nil {
		return textOf(asleep)
	}
	return ""
}

// KeptAwakeBy says why a controller that may sleep does not. It is empty for any other.
func KeptAwakeBy(c *v1alpha1.Context) string {
	if awake := condition(c, v1alpha1.ConditionSleeping, metav1.ConditionFalse); awake != nil {
		return textOf(awake)
	}
	return ""
}

// Savings says how many of a class's Contexts sleep, and what that frees. It is empty if none may sleep.
func Savings(contexts []*v1alpha1.Context) string {
	var asleep []*v1alpha1.Context
	maySleep := false
	for _, c := range contexts {
		maySleep = maySleep || c.Status.Sleep != nil
		if c.Status.Phase == v1alpha1.PhaseSleeping {
			asleep = append(asleep, c)
		}
	}
	if !maySleep {
		return ""
	}
	return fmt.Sprintf("%d of %d asleep%s", len(asleep), len(contexts), freed(asleep...))
}

// freed is empty for pods that request nothing.
func freed(asleep ...*v1alpha1.Context) string {
	var cpu, memory resource.Quantity
	for _, c := range asleep {
		if status := c.Status.Sleep; status != nil && status.FreedCPU != nil {
			cpu.Add(*status.FreedCPU)
		}
		if status := c.Status.Sleep; status != nil && status.FreedMemory != nil {
			memory.Add(*status.FreedMemory)
		}
	}
	var parts []string
	if !cpu.IsZero() {
		parts = append(parts, fmt.Sprintf("%g CPU", float64(cpu.MilliValue())/1000))
	}
	if mebibytes := memory.AsApproximateFloat64() / (1 << 20); mebibytes >= 1024 {
		parts = append(parts, fmt.Sprintf("%.1f GiB of memory", mebibytes/1024))
	} else if mebibytes > 0 {
		parts = append(parts, fmt.Sprintf("%.0f MiB of memory", mebibytes))
	}
	if len(parts) == 0 {
		return ""
	}
	return ", which frees " + strings.Join(parts, " and ")
}

// AwakeUntil is the time in a Context's wake annotation, or zero.
func AwakeUntil(c *v1alpha1.Context) time.Time {
	// Any other text only wakes it.
	until, _ := time.Parse(time.RFC3339, strings.TrimSpace(c.Annotations[v1alpha1.WakeAnnotation]))
	return until
}

// missesWakeUp reports whether a controller sleeps on although it was asked to wake after it fell asleep.
func missesWakeUp(c *v1alpha1.Context) bool {
	status := c.Status.Sleep
	// Status keeps whole seconds.
	return c.Status.Phase == v1alpha1.PhaseSleeping && status != nil && status.Since != nil &&
		AwakeUntil(c).After(status.Since.Add(time.Second))
}
