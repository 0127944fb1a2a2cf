package ledger

import (
	"crypto/ed25519"
	"errors"
	"strings"
	"testing"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

type tossing struct {
	*Ledger
	config site.Config
	voters []ed25519.PrivateKey
}

func newTossing() *tossing {
	c := &tossing{config: site.Config{Random: site.Coin}}
	for range 6 {
		secret := wire.NewSecret(1)
		c.voters, c.config.Hosts = append(c.voters, secret.VotingKey()), append(c.config.Hosts, site.Host{First: secret.Identity()})
	}
	c.Ledger = New(&c.config)
	return c
}

func (c *tossing) apply(hash byte, now time.Time, transactions ...[]byte) (*Block, error) {
	block, err := c.Parse(&c.config, wire.Digest{hash}, start, append([][]byte{Stamp(now)}, transactions...))
	if err == nil {
		c.Apply(&c.config, block, make([][][]byte, len(block.Work)))
		c.Ledger, err = Decode(wire.Encode(c.Ledger))
	}
	return block, err
}

func (c *tossing) strike(voter int, session byte, sequence uint64, target []byte) []byte {
	struck, _ := wire.Unseal(target)
	return wire.Seal(c.config.ID, c.voters[voter], wire.Batch{Session: [16]byte{session}, Sequence: sequence,
		Deadline: start.UnixMilli(), Requests: [][]byte{wire.Encode(Command{Strike: &struck.Digest})}}).Bytes
}

var coin = make([]byte, len(wire.GroupSignature{}))

func TestNoLaterProposerChangesWhatACoinAppliesTo(t *testing.T) {
	var seeds []wire.Digest
	for delay := range byte(3) {
		c, first := newTossing(), batch(1, 1, start)
		if block, _ := c.apply(0, start, first); len(block.Work) > 0 {
			t.Fatal("a batch ran before its coin")
		}
		for range delay {
			c.apply(delay, start)
		}
		if _, err := c.apply(delay, start, batch(1, 1, start.Add(time.Second))); !errors.Is(err, ErrLater) {
			t.Fatal("the batch could be replaced: ", err)
		}
		block, err := c.apply(delay, start, coin, batch(2+delay, 1, start))
		if err != nil || len(block.Work) != 1 || string(block.Work[0].Bytes) != string(first) {
			t.Fatal("the coin ran other batches: ", err)
		}
		if _, err := c.apply(delay, start, first); err == nil {
			t.Fatal("the batch could be drawn again")
		}
		seeds = append(seeds, block.Seed)
	}
	if seeds[0] != seeds[1] || seeds[0] != seeds[2] {
		t.Error("the seed depends on the block")
	}
}

func TestItTakesTwoVotersOrTheLifetimeToUndoADraw(t *testing.T) {
	c, drawn := newTossing(), batch(1, 1, start)
	c.apply(0, start, drawn)
	c.apply(0, start, c.strike(0, 0, 1, drawn))
	if c.apply(0, start, c.strike(0, 0, 2, drawn)); len(c.Draws) != 1 {
		t.Fatal("one voter struck a batch")
	}
	if c.apply(0, start, c.strike(1, 0, 1, drawn)); len(c.Draws) != 0 {
		t.Fatal("two voters could not")
	}
	if _, err := c.apply(0, start, c.strike(1, 1, 1, drawn)); err == nil || !strings.Contains(err.Error(), "one session") {
		t.Error("a replica opened a second session: ", err)
	}
	c.apply(0, start, drawn)
	if c.apply(0, start.Add(wire.BatchLifetime+time.Second)); len(c.Draws) != 0 {
		t.Error("a draw outlived its batches")
	}
}
