package service

import (
	"testing"

	"mvee/cluster/internal/wire"
)

func TestAQuerySeesATrialUntilItIsTakenBack(t *testing.T) {
	f := start(t)
	expect := func(reply string) {
		t.Helper()
		if replies, err := f.Query(t.Context(), f.job("GET k")); err != nil || show(replies) != reply {
			t.Errorf("the query gave %q, %v; expected %q", replies, err, reply)
		}
	}
	f.expect("+OK", "SET k committed")
	must(t, f.Try(wire.Digest{1}, []Job{f.job("SET k tried")}))
	expect("$5 tried")
	f.expect(":1", "INCR other")
	expect("$9 committed")

	kept := []Job{f.job("SET k kept")}
	must(t, f.Try(wire.Digest{2}, kept))
	expect("$4 kept")
	_, err := f.Commit(wire.Digest{2}, kept)
	must(t, err)
	_, err = f.Checkpoint(f.now, func() error {
		expect("$4 kept")
		return nil
	})
	must(t, err)
}
