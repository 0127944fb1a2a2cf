package client

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mvee/cluster/internal/await"
)

type behaviour struct {
	reply string // empty to decline
	delay time.Duration
}

func querierOf(replicas []behaviour, calls *atomic.Int64) *Querier {
	return &Querier{shape: func() (int, int) { return len(replicas), 1 },
		ask: func(ctx context.Context, slot int, _ []byte) []byte {
			replica := replicas[slot]
			if calls.Add(1); !await.Sleep(ctx, replica.delay) || replica.reply == "" {
				return nil
			}
			return []byte(replica.reply)
		}}
}

func TestAQueryWorksAroundOneBadReplica(t *testing.T) {
	const queries, honestDelay = 1000, time.Millisecond
	for name, bad := range map[string]behaviour{
		"lies": {"false", 0}, "declines": {"", 0}, "is silent": {"true", time.Hour}, "dawdles": {"true", 3 * honestDelay},
	} {
		synctest.Test(t, func(t *testing.T) {
			honest := behaviour{"true", honestDelay}
			replicas, calls := []behaviour{{"true", 0}, honest, honest, honest, honest, honest}, new(atomic.Int64)
			querier, started := querierOf(replicas, calls), time.Now()
			for count := range queries {
				if count == 10 {
					synctest.Wait()
					replicas[0] = bad
				}
				if reply, err := querier.Query(t.Context(), nil); err != nil || string(reply) != "true" {
					t.Fatalf("one %s: %q, %v", name, reply, err)
				}
			}
			if took := time.Since(started); calls.Load() > 2.1*queries || took > queries*honestDelay+raceInterval {
				t.Errorf("one %s: %d calls in %v", name, calls.Load(), took)
			}
		})
	}
}

func TestADistantReplicaIsWaitedForWhenItIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		distant := behaviour{"true", 100 * time.Millisecond}
		replicas := []behaviour{{"false", 0}, {"true", 0}, {}, {}, distant, distant}
		if reply, err := querierOf(replicas, new(atomic.Int64)).Query(t.Context(), nil); string(reply) != "true" {
			t.Errorf("%q, %v", reply, err)
		}
	})
}

func TestOneReplicaIsNotBelievedHoweverOftenItIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replicas := []behaviour{{"false", 0}, {"true", 0}, {}, {}, {}, {"true", time.Hour}}
		if reply, err := querierOf(replicas, new(atomic.Int64)).Query(t.Context(), nil); !errors.Is(err, ErrNoAgreement) {
			t.Errorf("%q, %v", reply, err)
		}
	})
}
