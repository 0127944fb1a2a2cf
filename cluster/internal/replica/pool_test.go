package replica

import (
	"testing"

	"mvee/cluster/internal/wire"
)

func pooled(session int, sequence uint64, size int, requests ...[]byte) *wire.Sealed {
	return &wire.Sealed{Sequence: sequence, Requests: requests,
		Bytes: make([]byte, size), Origin: wire.Hash(wire.Encode(session))}
}

func TestAFullPoolPushesBackOnClientsOnly(t *testing.T) {
	for size, fits := range map[int]int{1: maxPoolBatches, 1 << 20: maxPoolBytes >> 20} {
		var waiting pool
		session := 0
		for ; waiting.add(pooled(session, 1, size), false) == nil; session++ {
		}
		if session != fits || waiting.add(pooled(session, 1, size), true) != nil {
			t.Errorf("%d batches of %d bytes fitted, and %d are held", session, size, len(waiting.batches))
		}
	}
}

func TestAFullPoolCannotGrowByReplacement(t *testing.T) {
	var waiting pool
	for session := range maxPoolBatches {
		waiting.add(pooled(session, 1, 1), false)
	}
	session := 0
	for ; session < maxPoolBatches && waiting.add(pooled(session, 2, 1<<20), false) == nil; session++ {
	}
	if session > maxPoolBytes>>20 {
		t.Errorf("%d MiB are held", session)
	}
}

func TestABlamedRequestIsRecognisedInAnyBatch(t *testing.T) {
	var waiting pool
	innocent, harmful := []byte("innocent"), []byte("harmful")
	waiting.add(pooled(1, 1, 1, innocent, harmful), false)
	waiting.add(pooled(2, 1, 1, innocent), false)
	waiting.blame(harmful)
	if len(waiting.batches) != 1 || waiting.culprit(pooled(3, 1, 1, innocent, innocent, harmful)) != 2 {
		t.Error(waiting.batches)
	}
}
