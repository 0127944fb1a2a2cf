package faulttest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"mvee/cluster/client"
	"mvee/cluster/internal/status"
)

// expectRefused sends a request between two innocent ones in one batch.
func (c *cluster) expectRefused(words ...string) {
	c.t.Helper()
	increment := client.Words("INCR", fmt.Sprint(words))
	results, err := c.client.Execute(c.t.Context(), increment, client.Words(words...), increment)
	must(c.t, err)
	if !errors.Is(results[1].Err, client.ErrHarmful) {
		c.t.Errorf("%q gave %q, %v", words, results[1].Reply, results[1].Err)
	}
	if string(results[0].Reply) != ":1\r\n" || string(results[2].Reply) != ":2\r\n" {
		c.t.Errorf("its neighbours gave %+v and %+v", results[0], results[2])
	}
}

func TestAnExploitIsRefusedAndIsNoPoison(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	load := c.record()
	c.expect("+Welcome, guest", "LOGIN", "alice")
	c.expectRefused("LOGIN", strings.Repeat("A", 64))
	c.expectLogged("exit status 123")
	c.untilAll("the alarms have brought every turn forward", func(r status.Replica) bool { return r.Healthy && r.Generation > 1 })
	c.killAll()
	c.startAll()
	c.expect("+Welcome, guest", "LOGIN", "alice")
	load.check()
}

func TestARequestThatStopsOnlySomeReplicasSplitsNothing(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	load := c.record()
	victim := c.status().Replicas[3]
	c.expect("+OK", "CRASH", "3")
	c.untilReplaced(victim)
	c.expectRefused("CRASH", "024")
	c.untilAll("those that it stopped are replaced", func(r status.Replica) bool {
		return r.Healthy && (r.Generation > 1 || r.Slot%2 == 1)
	})
	load.check()
}
