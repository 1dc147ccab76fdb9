package contexts

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// checkPatience bounds the requests of a check, because the next pass over the Context may be a stop.
const checkPatience = 5 * time.Second

// readLeases never fails, so that the rest of the pass goes on.
func (p *pass) readLeases(ctx context.Context, namespaces []string) *checks.Leases {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	leases := &checks.Leases{}
	for _, namespace := range namespaces {
		listed, err := p.leases.List(ctx, p.Client, namespace)
		if err != nil {
			return &checks.Leases{Problem: describeCheckError(err)}
		}
		leases.Items = append(leases.Items, listed...)
	}
	return leases
}

func describeCheckError(err error) string {
	const maxLength = 300
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the API server gave no answer within %s", checkPatience)
	}
	return conditions.Shorten(err.Error(), maxLength)
}
