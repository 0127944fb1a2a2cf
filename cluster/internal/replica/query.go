package replica

import (
	"context"
	"time"

	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

// Query answers from whatever state the service has now.
func (r *Replica) Query(ctx context.Context, requests [][]byte) ([][]byte, error) {
	if !r.running.Load() {
		return nil, errRecovering
	}
	if err := wire.CheckRequests(requests); err != nil {
		return nil, err
	}
	r.mutex.Lock()
	agreed := r.ledger.Time
	r.mutex.Unlock()
	return r.runner.Query(ctx, service.Job{Time: max(agreed, time.Now().UnixMilli()), Requests: requests})
}
