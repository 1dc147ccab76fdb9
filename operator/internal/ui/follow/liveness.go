package follow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// listTimeout ends a list that hangs, so that it is tried again.
const listTimeout = time.Minute

var (
	errConnectionLost = errors.New("the connection to the API server was lost")
	errNoStreamedList = errors.New("a streamed list cannot be renewed")
)

// reportingClient tells its group what a reflector keeps to itself. A quiet watch looks just like a dead
// one, so it has the server end each watch after a few seconds. The reflector then opens the next from
// where that ended, which proves both the connection and the credentials.
type reportingClient struct {
	client.WithWatch
	group *Group
	// overdue fires unless another watch opens in time.
	overdue *time.Timer
}

func (c *reportingClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	limited, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	err := c.WithWatch.List(limited, list, options...)
	switch {
	case err != nil && ctx.Err() == nil:
		c.group.record(c, err)
	case c.overdue == nil:
		c.expectRenewal(ctx)
	}
	return err
}

func (c *reportingClient) Watch(
	ctx context.Context, list client.ObjectList, options ...client.ListOption,
) (watch.Interface, error) {
	merged := new(client.ListOptions).ApplyOptions(options)
	raw := merged.AsListOptions()
	if raw.SendInitialEvents != nil {
		// A long list would never get through before the watch ends. The reflector falls back to List.
		return nil, errNoStreamedList
	}
	raw.TimeoutSeconds = new(int64(c.group.renewal / time.Second))
	limited, cancel := context.WithTimeout(ctx, c.group.patience)
	w, err := c.WithWatch.Watch(limited, list, merged)
	// client-go answers a reset or a timeout with an empty watch and no error.
	if err == nil && reflect.TypeOf(w) == reflect.TypeOf(watch.NewEmptyWatch()) {
		err = errConnectionLost
	}
	if err != nil {
		cancel()
		if ctx.Err() == nil {
			c.group.record(c, err)
		}
		return nil, err
	}
	c.expectRenewal(ctx)
	c.group.record(c, nil)
	return limitedWatch{w, cancel}, nil
}

func (c *reportingClient) expectRenewal(ctx context.Context) {
	if c.overdue != nil {
		c.overdue.Stop()
	}
	c.overdue = time.AfterFunc(c.group.patience, func() {
		if ctx.Err() == nil {
			c.group.record(c, fmt.Errorf("the API server has not answered for %s", c.group.patience))
		}
	})
}

// limitedWatch releases the watch's deadline with it.
type limitedWatch struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w limitedWatch) Stop() {
	w.Interface.Stop()
	w.cancel()
}
