package cli

import (
	"context"
	"io"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/kinds"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

// findLeftovers skips the kinds that the user may not list.
func (o *statusOptions) findLeftovers(ctx context.Context, s *session) (inspect.Leftovers, error) {
	search := inspect.LeftoverSearch{Client: s.client, Class: o.name, Tenants: s.given.names, Kinds: apply.DataKinds}
	if o.everyKind {
		all, unreadable, err := kinds.Deletable(s.apis, false)
		if err != nil {
			return inspect.Leftovers{}, err
		} else if len(unreadable) > 0 {
			s.tell("Not searched, because the API does not answer: %s", policy.Some(unreadable))
		}
		search.Kinds = all
		search.OnError = func(kind schema.GroupVersionKind, err error) {
			s.tell("Not searched: %s (%v)", kind.GroupKind(), err)
		}
	}
	return search.Find(ctx)
}

func writeLeftovers(w io.Writer, report statusReport) {
	written := len(report.classes) + len(report.contexts)
	section := func(title string, rows [][]string) {
		if len(rows) == 1 {
			return
		}
		written++
		if written > 1 {
			writeLine(w, "")
		}
		writeLine(w, "%s", title)
		writeTable(w, "  ", rows)
	}
	rows := [][]string{{"NAMESPACE", "CLASS", "TENANT", "KEPT BECAUSE"}}
	for _, l := range report.leftovers.Namespaces {
		rows = append(rows, filled([]string{l.Name, l.Class, l.Tenant, l.KeptBecause}))
	}
	section("Namespaces that are left over. They may hold keys; delete them once nobody needs those:", rows)
	rows = [][]string{{"KIND", "NAMESPACE", "NAME", "CLASS", "TENANT"}}
	for _, l := range report.leftovers.Objects {
		rows = append(rows, filled([]string{l.Kind, l.Namespace, l.Name, l.Class, l.Tenant}))
	}
	section("Objects that are left over. They may hold data; delete them once nobody needs that:", rows)
}
