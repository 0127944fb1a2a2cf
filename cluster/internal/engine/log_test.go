package engine

import (
	"testing"
	"time"

	"github.com/cometbft/cometbft/crypto/ed25519"
	typesproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

func testSecret(slot int) wire.Secret { return wire.Secret{Seed: wire.Digest{byte(slot)}} }

func testConfig() *site.Config {
	config := &site.Config{}
	for slot := range 6 {
		config.Hosts = append(config.Hosts, site.Host{First: testSecret(slot).Identity()})
	}
	return config
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// firstBlock returns a log that holds one block, signed by the given number of the six voters.
func firstBlock(t testing.TB, signers int) (*Log, state.State) {
	initial, err := genesis(testConfig(), wire.Digest{})
	check(t, err)
	next := decided{}
	next.block, err = initial.MakeBlock(1, []types.Tx{{1}}, &types.Commit{}, nil, initial.Validators.Proposer.Address)
	check(t, err)
	next.parts, err = next.block.MakePartSet(types.BlockPartSizeBytes)
	check(t, err)
	next.commit = &types.Commit{Height: 1, BlockID: next.id(), Signatures: make([]types.CommitSig, 6)}
	for slot := range 6 {
		key := ed25519.PrivKey(testSecret(slot).VotingKey())
		index, _ := initial.Validators.GetByAddress(key.PubKey().Address())
		vote := &types.Vote{Type: typesproto.PrecommitType, Height: 1, BlockID: next.id(), Timestamp: time.Unix(1, 0),
			ValidatorAddress: key.PubKey().Address()}
		vote.Signature, _ = key.Sign(types.VoteSignBytes(initial.ChainID, vote.ToProto()))
		if next.commit.Signatures[index] = vote.CommitSig(); slot >= signers {
			next.commit.Signatures[index] = types.NewCommitSigAbsent()
		}
	}
	log, err := OpenLog(t.TempDir())
	check(t, err)
	check(t, log.restart(next))
	t.Cleanup(func() { log.blocks.Close() })
	return log, initial
}

type countingApplication struct {
	Application
	applied int
}

func (c *countingApplication) Apply(Block) (Effect, error) {
	c.applied++
	return Effect{}, nil
}

func TestTheOwnLogCountsOnlyWithAQuorumsSignatures(t *testing.T) {
	for signers, expected := range map[int]int{5: 1, 4: 0} {
		log, _ := firstBlock(t, signers)
		application := &countingApplication{}
		_, err := New(Options{Secret: testSecret(0), Directory: &trust.Directory{Group: trust.NewGroup(testConfig())}, Log: log,
			Application: application}, wire.Head{})
		if err != nil || application.applied != expected || log.blocks.Height() != int64(expected) {
			t.Errorf("%d signers: %d applied, %d kept, %v", signers, application.applied, log.blocks.Height(), err)
		}
	}
}

func FuzzParseRun(f *testing.F) {
	log, initial := firstBlock(f, 5)
	run, err := log.Blocks(wire.BlockRange{From: 1, Count: 1})
	check(f, err)
	genuine, err := onlyBlock(run)
	check(f, err)
	f.Add(run.Blocks[0], run.Commits[0])
	f.Fuzz(func(t *testing.T, block, commit []byte) {
		found, err := onlyBlock(wire.BlockRun{Blocks: [][]byte{block}, Commits: [][]byte{commit}})
		if err == nil && initial.Validators.VerifyCommit(initial.ChainID, found.id(), 1, found.commit) == nil &&
			!found.id().Equals(genuine.id()) {
			t.Error("accepted a forged block")
		}
	})
}
