package checks

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

const (
	refusalsName = "refusals"
	// maxKept bounds the requests in a record, and maxListed the entries of a status.
	maxKept, maxListed = 64, 32
	// maxPart bounds each part of a request, since a controller may ask for any path.
	maxPart = 253
)

// ProxyLogs is what has just been read of a Context's proxies. Problem says why it could not be.
type ProxyLogs struct {
	Refused []refusal.Request
	Problem string
}

// Keep bounds some requests for the record. Those that are not among before go first, so that a flood of old
// refusals hides no new one.
func Keep(refused []refusal.Request, before *record.ProxyLog) []refusal.Request {
	var all []refusal.Request
	for _, request := range refused {
		for _, part := range []*string{
			&request.Verb, &request.Group, &request.Resource, &request.Namespace, &request.Path,
		} {
			*part = conditions.Shorten(*part, maxPart)
		}
		all = append(all, request)
	}
	slices.SortFunc(all, refusal.Compare)
	all = slices.Compact(all)
	if len(all) <= maxKept {
		return all
	}
	kept := newRefusals(all, before)
	kept = append(kept, newRefusals(all, &record.ProxyLog{Refused: kept})...)[:maxKept]
	slices.SortFunc(kept, refusal.Compare)
	return kept
}

func newRefusals(refused []refusal.Request, before *record.ProxyLog) []refusal.Request {
	return slices.DeleteFunc(slices.Clone(refused), func(request refusal.Request) bool {
		return before != nil && slices.Contains(before.Refused, request)
	})
}

// Refusals compares a revision's log with that of the one before. Either is nil if it is not known. The check never
// fails, because some refusals are harmless, and a tenant can bring others about.
func Refusals(log, before *record.ProxyLog) Result {
	switch {
	case before == nil:
		return result(refusalsName, v1alpha1.CheckPassing,
			"there is no earlier revision's log to compare with, so refusals are only listed")
	case log == nil:
		return result(refusalsName, v1alpha1.CheckWaiting, "the proxy's log has yet to be read")
	case log.Problem != "":
		return result(refusalsName, v1alpha1.CheckInconclusive, "the proxy's log cannot be read: "+log.Problem)
	}
	listed := ListRefusals(newRefusals(log.Refused, before))
	if len(listed) == 0 {
		return result(refusalsName, v1alpha1.CheckPassing, "nothing is refused that was not refused before")
	}
	what := listed[0].Request
	if len(listed) > 1 {
		what += ", and more that status.refusals lists"
	}
	return result(refusalsName, v1alpha1.CheckInconclusive,
		"RBAC refuses what the previous revision was not refused: "+what)
}

// ListRefusals gives one entry for all verbs on a resource in a place. The requests are in order.
func ListRefusals(refused []refusal.Request) (listed []v1alpha1.Refusal) {
	for len(refused) > 0 && len(listed) < maxListed {
		first := refused[0]
		var verbs []string
		for ; len(refused) > 0 && sameButForVerb(refused[0], first); refused = refused[1:] {
			verbs = append(verbs, refused[0].Verb)
		}
		listed = append(listed, describeRefusal(first, verbs))
	}
	return listed
}

func sameButForVerb(a, b refusal.Request) bool {
	a.Verb = b.Verb
	return a == b
}

func describeRefusal(request refusal.Request, verbs []string) v1alpha1.Refusal {
	// JSON is YAML too, and keeps any text a text.
	quoted := func(items ...string) string {
		encoded, _ := json.Marshal(items)
		return string(encoded)
	}
	asked := strings.Join(verbs, ", ")
	if request.Path != "" {
		return v1alpha1.Refusal{
			Request: asked + " " + request.Path,
			Rule:    fmt.Sprintf("{nonResourceURLs: %s, verbs: %s}", quoted(request.Path), quoted(verbs...)),
		}
	}
	name, subresource, _ := strings.Cut(request.Resource, "/")
	what := strings.TrimSuffix(strings.TrimSuffix(name+"."+request.Group, ".")+"/"+subresource, "/")
	where := "in the namespace " + request.Namespace
	if request.Namespace == "" {
		where = "over the whole cluster"
	}
	return v1alpha1.Refusal{
		Request: asked + " " + what + " " + where,
		Rule: fmt.Sprintf("{apiGroups: %s, resources: %s, verbs: %s}",
			quoted(request.Group), quoted(request.Resource), quoted(verbs...)),
	}
}
