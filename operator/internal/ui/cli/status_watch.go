package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/follow"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// follow shows the status again whenever its text changes.
func (o *statusOptions) follow(ctx context.Context, s *session, tenant, withMembers bool) (err error) {
	var (
		watches           = follow.NewGroup(s.client)
		classes           *follow.List[v1alpha1.ControllerClass, *v1alpha1.ControllerClass]
		contexts, members *follow.List[v1alpha1.Context, *v1alpha1.Context]
		shown             *string
	)
	named := (&scope{name: o.name}).listOptions("")
	if !tenant {
		classes, err = follow.Start[v1alpha1.ControllerClass](ctx, watches, &v1alpha1.ControllerClassList{}, named)
	}
	if err == nil && (tenant || o.asksForContexts(s)) {
		contexts, err = follow.Start[v1alpha1.Context](ctx, watches, &v1alpha1.ContextList{}, o.queries(s)...)
	}
	if err == nil && withMembers {
		members, err = follow.Start[v1alpha1.Context](ctx, watches, &v1alpha1.ContextList{}, named)
	}
	if err != nil {
		return err
	}
	return s.onEachChange(ctx, watches, func() (bool, time.Time, error) {
		report := statusReport{tenant: tenant, classes: classes.All(), contexts: contexts.All(), members: members.All()}
		again := firstExpiry(report.classes, s.now())
		var view strings.Builder
		// On a terminal the next drawing would wipe out a warning, so the drawing itself has to say it.
		if broken := watches.Err(); broken != nil && !isStructured(o.output) {
			s.sayIn(&view, red, "Out of date: this is the last that was seen before the watch broke.")
		}
		if err := o.write(s, &view, report); err != nil {
			return false, again, err
		}
		text, separator := view.String(), ""
		switch {
		case shown != nil && *shown == text:
			return false, again, nil
		case text == "":
			s.tell("No resources found.")
		case !isStructured(o.output) && printers.AllowsColorOutput(s.Out):
			separator = "\x1b[H\x1b[2J"
		case shown != nil && o.output != formatJSON:
			separator = "---\n"
		}
		shown = &text
		_, err := fmt.Fprint(s.Out, separator, text)
		return false, again, err
	})
}

// firstExpiry is when a class's pause next ends, which changes the output although no watch event arrives.
func firstExpiry(classes []*v1alpha1.ControllerClass, now time.Time) (first time.Time) {
	for _, class := range classes {
		until := suspend.Read(class.Annotations, v1alpha1.PauseAnnotation, now).Until
		if until.After(now) && (first.IsZero() || until.Before(first)) {
			first = until
		}
	}
	return first
}
