package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/cometbft/cometbft/crypto/ed25519"
	cometjson "github.com/cometbft/cometbft/libs/json"
	"github.com/cometbft/cometbft/privval"
	consensusproto "github.com/cometbft/cometbft/proto/tendermint/consensus"
	typesproto "github.com/cometbft/cometbft/proto/tendermint/types"
)

// signer is CometBFT's guard against voting twice, with the key kept off the replica's disk.
type signer struct {
	*privval.FilePV
	engine       *Engine
	precommitted atomic.Int64
}

func newSigner(engine *Engine) (*signer, error) {
	path := filepath.Join(engine.log.dir, "last-vote.json")
	guard := &signer{FilePV: privval.NewFilePV(ed25519.PrivKey(engine.secret.VotingKey()), "", path), engine: engine}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return guard, nil
	}
	// Decoding clears the field that holds the path, so the others are copied.
	var last privval.FilePVLastSignState
	if err == nil {
		err = cometjson.Unmarshal(data, &last)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	state := &guard.LastSignState
	state.Height, state.Round, state.Step = last.Height, last.Round, last.Step
	state.Signature, state.SignBytes = last.Signature, last.SignBytes
	guard.precommitted.Store(last.Height)
	return guard, nil
}

func (s *signer) SignVote(chainID string, vote *typesproto.Vote) error {
	if vote.Type == typesproto.PrecommitType && len(vote.BlockID.Hash) > 0 {
		s.precommitted.Store(max(s.precommitted.Load(), vote.Height))
	}
	if err := s.FilePV.SignVote(chainID, vote); err != nil {
		return err
	}
	// The guard signs an empty vote extension, which peers refuse while extensions are off.
	sent := *vote
	sent.ExtensionSignature = nil
	s.engine.pushVote(&consensusproto.Vote{Vote: &sent})
	return nil
}
