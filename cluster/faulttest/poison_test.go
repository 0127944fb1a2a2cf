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

// untilAlarmedAreReplaced goes by the log, as a replica that the block reached late has not tried it.
func (c *cluster) untilAlarmedAreReplaced() {
	c.t.Helper()
	c.untilAll("the alarms have brought the turns forward", func(r status.Replica) bool {
		alarmed := strings.Contains(c.logged(), fmt.Sprintf("replica %d: the service stopped", r.Slot))
		return r.Healthy && (r.Generation > 1 || !alarmed)
	})
}

func TestAnExploitIsRefusedAndIsNoPoison(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	load := c.record()
	c.expect("+Welcome, guest", "LOGIN", "alice")
	c.expectRefused("LOGIN", strings.Repeat("A", 64))
	c.expectLogged("exit status 123")
	c.untilAlarmedAreReplaced()
	c.killAll()
	c.startAll()
	c.expect("+Welcome, guest", "LOGIN", "alice")
	load.check()
}

func TestARequestThatStopsOnlySomeReplicasSplitsNothing(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	load := c.record()
	c.expect("+OK", "CRASH", "3")
	c.until("replica 3 has met the request", func() bool { return strings.Contains(c.logged(), "replica 3: the service stopped") })
	c.untilAlarmedAreReplaced()
	c.expectRefused("CRASH", "024")
	c.untilAlarmedAreReplaced()
	load.check()
}
