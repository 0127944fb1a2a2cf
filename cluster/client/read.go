package client

import (
	"context"
	"slices"
	"time"

	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	readTimeout = 2 * time.Second
	// With a quorum of answers in and no agreement, waiting longer than this for a silent replica is slower than
	// ordering.
	disputeGrace = 10 * time.Millisecond
)

// read leaves without results the calls on which no read quorum agrees. It votes on each call as a whole, so that
// its replies come from one state.
func (c *Client) read(calls []*call) {
	config := c.directory.Config
	var requests [][]byte
	for _, call := range calls {
		requests = append(requests, call.requests...)
	}
	ctx, cancel := context.WithCancel(c.lifetime)
	defer time.AfterFunc(stragglerGrace, cancel)
	timeout := time.NewTimer(readTimeout)
	defer timeout.Stop()

	answers := trust.CallAll(ctx, c.directory, wire.ReadPath, requests)
	var votes [][][]byte
	for range config.Hosts {
		select {
		case <-timeout.C:
			return
		case answer := <-answers:
			if answer.Err != nil {
				continue
			}
			votes = append(votes, answer.Response)
		}
		if len(votes) >= config.ReadQuorum() {
			if tally(calls, votes, config.ReadQuorum()) {
				return
			}
			timeout.Reset(disputeGrace)
		}
	}
}

// tally settles the calls for which the latest vote completes a quorum, and tells whether all are settled.
func tally(calls []*call, votes [][][]byte, quorum int) (complete bool) {
	complete = true
	end := 0
	for _, call := range calls {
		start := end
		end += len(call.requests)
		if latest := votes[len(votes)-1]; call.results == nil && len(latest) >= end {
			replies, agreeing := latest[start:end], 0
			for _, vote := range votes {
				if len(vote) >= end && sameReplies(vote[start:end], replies) {
					agreeing++
				}
			}
			if agreeing >= quorum && !slices.ContainsFunc(replies, func(reply []byte) bool { return reply == nil }) {
				call.results = make([]Result, len(replies))
				for index, reply := range replies {
					call.results[index].Reply = reply
				}
			}
		}
		complete = complete && call.results != nil
	}
	return complete
}
