package membership

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/wire"
)

// ParallelProbes lets a round end in time even if many hosts are silent.
const ParallelProbes = 256

// Prober is one host's watch over its targets.
type Prober struct {
	ID    wire.HostID
	Delay time.Duration // how long a target must have failed every probe
	Now   func() time.Time
	Probe func(context.Context, wire.Place) error
	// InTouch tells whether this host can reach the group. If not, the fault may well be its own.
	InTouch func(context.Context) bool

	failingSince map[wire.HostID]time.Time
	reported     bool
}

// Round probes each target once. It returns a report if there is someone to name, or to stop naming.
func (p *Prober) Round(ctx context.Context, configuration *Configuration) *Report {
	var mutex sync.Mutex
	var probes errgroup.Group
	probes.SetLimit(ParallelProbes)
	failing, started := map[wire.HostID]time.Time{}, p.Now()
	for _, target := range configuration.Targets(p.ID) {
		probes.Go(func() error {
			if p.Probe(ctx, target) != nil {
				mutex.Lock()
				defer mutex.Unlock()
				if failing[target.ID] = p.failingSince[target.ID]; failing[target.ID].IsZero() {
					failing[target.ID] = p.Now()
				}
			}
			return nil
		})
	}
	probes.Wait()
	if len(failing) > 0 && !p.InTouch(ctx) {
		clear(failing)
	}
	p.failingSince = maps.Clone(failing)
	maps.DeleteFunc(failing, func(_ wire.HostID, since time.Time) bool { return started.Sub(since) < p.Delay })
	if len(failing) == 0 && !p.reported {
		return nil
	}
	p.reported = len(failing) > 0
	return &Report{At: p.Now().UnixMilli(), Unreachable: sortedKeys(failing)}
}
