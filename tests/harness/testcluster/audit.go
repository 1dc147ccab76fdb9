package testcluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"time"
)

// OperatorUser is the operator's ServiceAccount, the only user whose requests are recorded.
const OperatorUser = "system:serviceaccount:" + OperatorNamespace + ":" + operatorAccount

const (
	auditLog    = "audit.log"
	auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
		"rules": [{"level": "Metadata", "users": ["` + OperatorUser + `"]}]}`
)

// Request is one request that the API server answered. Resource is empty for discovery.
type Request struct {
	Verb        string
	Group       string
	Resource    string
	Subresource string
	Namespace   string
	Name        string
	URI         string
	Code        int
	Time        time.Time
	DryRun      bool
}

// IsWrite reports whether the request asked for a change, granted or not. A dry run does not.
func (r Request) IsWrite() bool {
	return !r.DryRun && slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

func (r Request) String() string { return fmt.Sprintf("%s %s (%d)", r.Verb, r.URI, r.Code) }

// Requests returns all that user has asked so far, in the order of the answers. The list only
// grows, so a test can note its length and look at the rest later. A watch counts once, at its start.
func (c *Cluster) Requests(user string) ([]Request, error) {
	if user != OperatorUser {
		// An empty list would let a test for "no writes" pass by mistake.
		return nil, fmt.Errorf("requests of %q are not recorded, only those of %q", user, OperatorUser)
	}
	log, err := os.Open(c.path(auditLog))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	var requests []Request
	seen := map[string]bool{}
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return requests, nil // A line without its end is still being written.
		} else if err != nil {
			return nil, err
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		if !seen[event.AuditID] {
			seen[event.AuditID] = true
			requests = append(requests, event.request())
		}
	}
}

type auditEvent struct {
	AuditID, Verb, RequestURI string
	ObjectRef                 struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus            struct{ Code int }
	RequestReceivedTimestamp  time.Time
}

func (e auditEvent) request() Request {
	uri, err := url.ParseRequestURI(e.RequestURI)
	return Request{
		Verb:        e.Verb,
		Group:       e.ObjectRef.APIGroup,
		Resource:    e.ObjectRef.Resource,
		Subresource: e.ObjectRef.Subresource,
		Namespace:   e.ObjectRef.Namespace,
		Name:        e.ObjectRef.Name,
		URI:         e.RequestURI,
		Code:        e.ResponseStatus.Code,
		Time:        e.RequestReceivedTimestamp,
		DryRun:      err == nil && uri.Query().Has("dryRun"),
	}
}
