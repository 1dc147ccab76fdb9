package contexts

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// checkPatience bounds the requests of a check, because the next pass over the Context may be a stop.
const checkPatience = 5 * time.Second

func (p *pass) readLeases(ctx context.Context, read action.ReadLeases) (*checks.Leases, error) {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	leases := &checks.Leases{}
	for _, namespace := range read.Namespaces {
		listed, err := p.leases.List(ctx, p.Client, namespace)
		switch {
		case err != nil && read.Needed:
			return nil, fmt.Errorf("listing the Leases for the leader check: %w", err)
		case err != nil:
			return &checks.Leases{Problem: describeCheckError(err)}, nil
		}
		leases.Items = append(leases.Items, listed...)
	}
	return leases, nil
}

// freeLeases never fails a pass, since a Lease that stays only makes the next pod wait until it runs out.
// It tries again at once, because that pod may start in this very pass.
func (p *pass) freeLeases(ctx context.Context, free action.FreeLeases) {
	ctx, cancel := context.WithTimeout(ctx, deferAfter)
	defer cancel()
	tries := wait.Backoff{Steps: 3, Duration: 100 * time.Millisecond}
	err := retry.OnError(tries, func(error) bool { return ctx.Err() == nil }, func() error {
		return p.leases.Free(ctx, p.Client, free.Namespace, free.Pods)
	})
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "The next pod may have to wait for a Lease to run out")
	}
	p.Pods.Ended.Remove(p.owner, free.Pods)
}

func describeCheckError(err error) string {
	const maxLength = 300
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the API server gave no answer within %s", checkPatience)
	}
	return conditions.Shorten(err.Error(), maxLength)
}
