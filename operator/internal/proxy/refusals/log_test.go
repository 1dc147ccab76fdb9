package refusals

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

func newTestLog() (l *log, out *bytes.Buffer, lines func() int) {
	out = &bytes.Buffer{}
	return newLog(slog.New(slog.NewJSONHandler(out, nil))), out,
		func() int { return bytes.Count(out.Bytes(), []byte("\n")) }
}

func TestARefusalIsRepeatedOnlyNowAndThen(t *testing.T) {
	l, out, lines := newTestLog()
	apply := refusal.Request{Verb: "patch", Resource: "pods", Namespace: "a"}
	create := refusal.Request{Verb: "create", Resource: "pods", Namespace: "a"}
	start := time.Now()
	for minute := range 25 {
		l.refuse(start.Add(time.Duration(minute)*time.Minute), apply, apply)
	}
	if lines() != 3 {
		t.Errorf("want 3 lines in 25 minutes, got:\n%s", out)
	}
	l.refuse(start.Add(25*time.Minute), apply, create)
	if got := refusal.Standing(out.Bytes()); !slices.Equal(got, []refusal.Request{create}) {
		t.Errorf("once the patch is allowed, %v stand", got)
	}
	l.allow(apply)
	if got := refusal.Standing(out.Bytes()); len(got) > 0 || !l.isEmpty() {
		t.Errorf("once the apply has passed, %v stand", got)
	}
}

func TestTheLogStaysSmall(t *testing.T) {
	for name, c := range map[string]struct {
		request func(text string) refusal.Request
		allow   bool
		want    int
	}{
		"names": {request: func(s string) refusal.Request { return refusal.Request{Name: s} }, want: maxNames},
		"paths": {request: func(s string) refusal.Request { return refusal.Request{Path: s} }, want: maxPaths},
		"kinds": {request: func(s string) refusal.Request { return refusal.Request{Resource: s} }, want: maxStanding},
		"by turns": {request: func(string) refusal.Request { return refusal.Request{} }, allow: true,
			want: 2 * maxStanding},
	} {
		l, _, lines := newTestLog()
		now := time.Now()
		for i := range 1000 {
			request := c.request(fmt.Sprint(i))
			l.refuse(now, request, request)
			if c.allow {
				l.allow(request)
			}
		}
		if lines() != c.want {
			t.Errorf("%s: got %d lines, want %d", name, lines(), c.want)
		}
		later := refusal.Request{Verb: "get", Resource: "later"}
		l.refuse(now.Add(time.Hour), later, later)
		if lines() != c.want+1 {
			t.Errorf("%s: a new refusal an hour later was not logged", name)
		}
	}
}

func TestOnlyTheAuthorizersMessagesCount(t *testing.T) {
	const cannot = `User "u" cannot create resource "pods/exec" in API group "" in the namespace "a"`
	for message, want := range map[string]bool{
		`pods "p" is forbidden: ` + cannot + `: RBAC: role "r" not found`:                true,
		`admission webhook "w" denied the request: pods is forbidden: ` + cannot:         false,
		`pods "p" is forbidden: exceeded quota: q`:                                       false,
		`pods "p" is forbidden: policy 'p' denied request: pods is forbidden: ` + cannot: false,
	} {
		if _, got := refusedBy(&metav1.Status{Message: message}, ""); got != want {
			t.Errorf("%s: got %t", message, got)
		}
	}
}
