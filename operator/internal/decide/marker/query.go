package marker

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

// maxQueries bounds the watches of one kind in one namespace, however many windows a tenant makes.
const maxQueries = 8

// Query is as much of a selector as the API server can apply. An empty part matches everything.
type Query struct{ Labels, Name string }

// Queries gives the fewest and narrowest queries that it can find to cover the selectors.
func Queries(selectors []gate.Selector) []Query {
	for _, byName := range []bool{true, false} {
		var queries []Query
		for _, selector := range selectors {
			names := []string{""}
			if byName && len(selector.Names) > 0 && !slices.ContainsFunc(selector.Names, isPattern) {
				names = selector.Names
			}
			for _, name := range names {
				if len(queries) <= maxQueries {
					queries = appendNew(queries, Query{selector.Labels.String(), name})
				}
			}
		}
		if len(queries) <= maxQueries && !slices.Contains(queries, Query{}) {
			return queries
		}
	}
	return []Query{{}}
}

// isPattern is true too for what cannot be a name, which the API server would not take in a query.
func isPattern(name string) bool {
	return strings.ContainsAny(name, `*?[\`) || len(content.IsPathSegmentName(name)) > 0
}
