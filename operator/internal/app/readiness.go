package app

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// readiness is the /readyz check. A leader is ready once every watch has its first list, because
// until then it acts on nothing. A replica that waits for the lease is ready too, or a rolling update
// would never end.
type readiness struct {
	// watches is nil until this replica leads. Each channel closes at its watch's first list.
	watches atomic.Pointer[map[string]<-chan struct{}]
}

func (r *readiness) check(*http.Request) error {
	watches := r.watches.Load()
	if watches == nil {
		return nil
	}
	var waiting []string
	for name, synced := range *watches {
		select {
		case <-synced:
		default:
			waiting = append(waiting, name)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	slices.Sort(waiting)
	return fmt.Errorf("the operator has not been able to list %s yet; check its CRDs and its RBAC, and see its log",
		strings.Join(waiting, ", "))
}
