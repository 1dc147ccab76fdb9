package contexts

import (
	"context"
	"errors"
	"fmt"
	"time"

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

func describeCheckError(err error) string {
	const maxLength = 300
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the API server gave no answer within %s", checkPatience)
	}
	return conditions.Shorten(err.Error(), maxLength)
}
