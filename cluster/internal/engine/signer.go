package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cometbft/cometbft/crypto"
	"github.com/cometbft/cometbft/crypto/ed25519"
	typesproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/wire"
)

const (
	lastVoteVersion = 1
	// One disk sector, which is written whole or not at all.
	lastVoteSize = 512
)

var steps = map[typesproto.SignedMsgType]int{typesproto.ProposalType: 1, typesproto.PrevoteType: 2, typesproto.PrecommitType: 3}

// lastVote is the latest proposal or vote that was signed.
type lastVote struct {
	Version   int
	Height    int64
	Round     int32
	Step      int
	Content   wire.Digest // of all that was signed but the time
	Timestamp int64
}

// signer never signs two different things for one step, even across a crash. CometBFT's own guard replaces a file
// at every vote, which costs several times more than overwriting a sector.
type signer struct {
	key          ed25519.PrivKey
	file         *os.File
	last         lastVote
	signed       func(*typesproto.Vote)
	precommitted atomic.Int64
}

func newSigner(dir string, key ed25519.PrivKey, signed func(*typesproto.Vote)) (*signer, error) {
	file, err := os.OpenFile(filepath.Join(dir, "last-vote"), os.O_RDWR|os.O_CREATE|syscall.O_DSYNC, 0o600)
	if err != nil {
		return nil, err
	}
	guard := &signer{key: key, file: file, signed: signed}
	sector, err := io.ReadAll(io.LimitReader(file, lastVoteSize))
	if err == nil && len(sector) > 0 {
		guard.last, err = parseLastVote(sector)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	guard.precommitted.Store(guard.last.Height)
	return guard, durable.SyncDir(dir)
}

// The sector holds the record's length in one byte, and the record.
func parseLastVote(sector []byte) (lastVote, error) {
	if len(sector) != lastVoteSize {
		return lastVote{}, errors.New("it is cut short")
	}
	last, err := wire.Decode[lastVote](sector[1:][:sector[0]])
	if err == nil && last.Version != lastVoteVersion {
		err = fmt.Errorf("it has version %d, and this program reads version %d", last.Version, lastVoteVersion)
	}
	return last, err
}

func (s *signer) GetPubKey() (crypto.PubKey, error) { return s.key.PubKey(), nil }

func (s *signer) SignProposal(chainID string, proposal *typesproto.Proposal) (err error) {
	proposal.Signature, err = s.sign(lastVote{Height: proposal.Height, Round: proposal.Round, Step: steps[proposal.Type]},
		&proposal.Timestamp, func() []byte { return types.ProposalSignBytes(chainID, proposal) })
	return err
}

func (s *signer) SignVote(chainID string, vote *typesproto.Vote) (err error) {
	if vote.Type == typesproto.PrecommitType && len(vote.BlockID.Hash) > 0 {
		s.precommitted.Store(max(s.precommitted.Load(), vote.Height))
	}
	vote.Signature, err = s.sign(lastVote{Height: vote.Height, Round: vote.Round, Step: steps[vote.Type]},
		&vote.Timestamp, func() []byte { return types.VoteSignBytes(chainID, vote) })
	if err == nil {
		s.signed(vote)
	}
	return err
}

// sign gives a step that is repeated after a crash its first timestamp, and so its first signature.
func (s *signer) sign(next lastVote, timestamp *time.Time, signedBytes func() []byte) ([]byte, error) {
	next.Version, next.Timestamp = lastVoteVersion, timestamp.UnixNano()
	*timestamp = time.Unix(0, 0).UTC()
	next.Content = wire.Hash(signedBytes())
	order := cmp.Or(cmp.Compare(next.Height, s.last.Height), cmp.Compare(next.Round, s.last.Round), next.Step-s.last.Step)
	if order < 0 || order == 0 && next.Content != s.last.Content {
		return nil, errors.New("it would contradict an earlier signature")
	}
	if order > 0 {
		record, sector := wire.Encode(next), make([]byte, lastVoteSize)
		sector[0] = byte(copy(sector[1:], record))
		if _, err := s.file.WriteAt(sector, 0); err != nil {
			return nil, err
		}
		s.last = next
	}
	*timestamp = time.Unix(0, s.last.Timestamp).UTC()
	return s.key.Sign(signedBytes())
}
