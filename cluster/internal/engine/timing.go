package engine

import (
	"time"

	"github.com/cometbft/cometbft/config"
)

const (
	// An idle cluster decides an empty block this often, which moves the agreed time on.
	heartbeat = 500 * time.Millisecond
	// Longer than the heartbeat, or a replica that alone has a batch would give up on an idle proposer.
	proposeTimeout = 700 * time.Millisecond
	prevoteTimeout = 200 * time.Millisecond

	maxStretch      = 8
	stretchHalfLife = 20 * time.Second
)

// timing stretches the timeouts while rounds fail although their proposer is alive. Such a round makes replicas take
// its block back, so without this an overloaded cluster would add to its own load. The consensus goroutine owns it.
type timing struct {
	*config.ConsensusConfig
	stretch time.Duration
	changed time.Time
}

func newTiming(votesFile string) *timing {
	t := &timing{ConsensusConfig: config.DefaultConsensusConfig()}
	t.SetWalFile(votesFile)
	t.TimeoutCommit = 0
	t.CreateEmptyBlocks, t.CreateEmptyBlocksInterval = false, heartbeat
	t.TimeoutProposeDelta, t.TimeoutPrevoteDelta = 300*time.Millisecond, 100*time.Millisecond
	t.TimeoutPrecommit, t.TimeoutPrecommitDelta = 50*time.Millisecond, 100*time.Millisecond
	t.PeerGossipSleepDuration, t.PeerQueryMaj23SleepDuration = 50*time.Millisecond, 500*time.Millisecond
	t.set(1)
	return t
}

// observe follows each precommit.
func (t *timing) observe(wastedProposal bool) {
	if wastedProposal {
		t.set(min(2*t.stretch, maxStretch))
	} else if t.stretch > 1 && time.Since(t.changed) > stretchHalfLife {
		t.set(t.stretch / 2)
	}
}

func (t *timing) set(stretch time.Duration) {
	t.stretch, t.changed = stretch, time.Now()
	t.TimeoutPropose, t.TimeoutPrevote = stretch*proposeTimeout, stretch*prevoteTimeout
}
