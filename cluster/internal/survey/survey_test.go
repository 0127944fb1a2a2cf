package survey

import (
	"testing"

	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

func claim(height int64, epoch uint64) trust.Answer[wire.Status] {
	encoded := wire.Encode(roster.Roster{Epoch: epoch, Members: make([]roster.Member, 6)})
	return trust.Answer[wire.Status]{Response: wire.Status{Running: true, Height: height, Roster: encoded}}
}

func TestOneLiarSetsNeitherHeightNorRoster(t *testing.T) {
	for _, lie := range []trust.Answer[wire.Status]{claim(1<<40, 99), claim(1<<40, 1)} {
		view := Conclude([]trust.Answer[wire.Status]{lie, claim(5, 1), claim(100, 2), claim(99, 2), claim(99, 2), {}}, 1)
		if view.Height != 100 || view.Roster.Epoch != 2 || view.KeepsUp(1) || view.KeepsUp(5) || view.OthersUp(0) != 3 {
			t.Errorf("height %d, epoch %d, %d others up", view.Height, view.Roster.Epoch, view.OthersUp(0))
		}
	}
	if view := Conclude([]trust.Answer[wire.Status]{claim(9, 9), {}, {}, {}, {}, {}}, 1); view.Roster != nil || view.Height != 0 {
		t.Error("believed a single replica")
	}
}
