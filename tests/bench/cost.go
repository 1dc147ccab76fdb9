package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// cost is what a process has used so far, and its requests for each namespace in one measurement.
type cost struct {
	usage
	requests float64
}

func (b *bench) reportCost(what string, took time.Duration, pid int, began time.Time) (cost, error) {
	used, err := usageOf(pid)
	if err != nil {
		return cost{}, err
	}
	requests, err := b.requestsSince(began)
	requests = slices.DeleteFunc(requests, func(r testcluster.Request) bool { return r.Time.After(began.Add(took)) })
	spent := cost{used, float64(len(requests)) / float64(b.namespaces)}
	report(what, "%s; %.1f requests a namespace; CPU so far %s; peak %.0f MiB", took.Round(10*time.Millisecond),
		spent.requests, used.cpu, used.peakMiB)
	report("", "%s", describeRequests(requests, b.namespaces))
	return spent, err
}

var tenantPattern = regexp.MustCompile(`team-\d{5}`)

// untilFirstStatus keeps a tenant's requests up to the first write of status after that of its workload, and
// all requests that are about no tenant.
func untilFirstStatus(requests []testcluster.Request) []testcluster.Request {
	hasWorkload, hasStatus := map[string]bool{}, map[string]bool{}
	return slices.DeleteFunc(requests, func(r testcluster.Request) bool {
		tenant := tenantPattern.FindString(r.URI + r.Name)
		switch {
		case tenant == "":
		case hasStatus[tenant]:
			return true
		case r.IsWrite() && r.Group == "apps":
			hasWorkload[tenant] = true
		case r.IsWrite() && r.Subresource == "status" && r.Code < http.StatusBadRequest:
			hasStatus[tenant] = hasWorkload[tenant]
		}
		return false
	})
}

// describeRequests says where the requests of one namespace go.
func describeRequests(requests []testcluster.Request, namespaces int) string {
	counts := map[string]int{}
	for _, r := range requests {
		switch {
		case r.DryRun:
			counts["dry runs"]++
		case !r.IsWrite():
			counts["reads"]++
		case r.Code >= http.StatusBadRequest:
			counts["refused writes"]++
		case r.Group == v1alpha1.GroupVersion.Group:
			counts["writes of "+cmp.Or(r.Subresource, "finalizers")]++
		case r.Namespace == testcluster.OperatorNamespace:
			counts["writes of records"]++
		default:
			counts["applies and scalings"]++
		}
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%.1f %s", float64(counts[kind])/float64(namespaces), kind))
	}
	return strings.Join(parts, ", ")
}
