package engine

import (
	"bytes"
	"testing"
	"time"

	"github.com/cometbft/cometbft/crypto/ed25519"
	typesproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"
)

func TestARestartedSignerRepeatsItselfAndNeverContradictsItself(t *testing.T) {
	dir, key := t.TempDir(), ed25519.GenPrivKey()
	restartAndSign := func(step typesproto.SignedMsgType, height int64, round int32, block byte) []byte {
		guard, err := newSigner(dir, key, func(*typesproto.Vote) {})
		check(t, err)
		defer guard.file.Close()
		vote := &typesproto.Vote{Type: step, Height: height, Round: round, Timestamp: time.Now(),
			BlockID: typesproto.BlockID{Hash: bytes.Repeat([]byte{block}, 32)}}
		if guard.SignVote("chain", vote) == nil && !key.PubKey().VerifySignature(types.VoteSignBytes("chain", vote), vote.Signature) {
			t.Error("the signature is wrong")
		}
		return vote.Signature
	}
	const prevote, precommit = typesproto.PrevoteType, typesproto.PrecommitType
	first := restartAndSign(precommit, 5, 1, 'a')
	if first == nil || !bytes.Equal(first, restartAndSign(precommit, 5, 1, 'a')) {
		t.Error("the same vote got another signature")
	}
	for name, signature := range map[string][]byte{
		"another block":     restartAndSign(precommit, 5, 1, 'b'),
		"an earlier step":   restartAndSign(prevote, 5, 1, 'a'),
		"an earlier round":  restartAndSign(precommit, 5, 0, 'a'),
		"an earlier height": restartAndSign(precommit, 4, 2, 'a'),
	} {
		if signature != nil {
			t.Error("signed for ", name)
		}
	}
	if restartAndSign(prevote, 5, 2, 'b') == nil {
		t.Error("refused the next round")
	}
}

func FuzzLastVote(f *testing.F) {
	f.Add(append([]byte("\x0a\xa1\x67Version\x01"), make([]byte, lastVoteSize-11)...))
	f.Fuzz(func(t *testing.T, sector []byte) {
		if last, err := parseLastVote(sector); err == nil && last.Version != lastVoteVersion {
			t.Error("accepted version ", last.Version)
		}
	})
}
