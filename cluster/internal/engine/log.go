package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	dbm "github.com/cometbft/cometbft-db"
	"github.com/cometbft/cometbft/consensus"
	typesproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/store"
	"github.com/cometbft/cometbft/types"
	"github.com/syndtr/goleveldb/leveldb/opt"

	"mvee/cluster/internal/wire"
)

const (
	maxRunBlocks = 256
	maxRunBytes  = 4 << 20
)

// Log is a replica's decided blocks since its oldest checkpoint, and its votes at the current height.
type Log struct {
	dir    string
	mutex  sync.RWMutex // guards the replacement of blocks while peers read it
	blocks *store.BlockStore
}

// OpenLog opens or creates the log in a replica's folder.
func OpenLog(dir string) (*Log, error) {
	log := &Log{dir: dir}
	return log, log.open()
}

func (l *Log) open() error {
	// Blocks are pruned soon and seldom read, so compressing and merging their tables is wasted work.
	database, err := dbm.NewGoLevelDBWithOpts("blocks", l.dir,
		&opt.Options{Compression: opt.NoCompression, WriteBuffer: 32 << 20, BlockSize: 64 << 10, CompactionL0Trigger: 8})
	if err != nil {
		return fmt.Errorf("cannot open the log: %w", err)
	}
	l.blocks = store.NewBlockStore(database)
	return nil
}

func (l *Log) clear() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return errors.Join(l.blocks.Close(), os.RemoveAll(filepath.Join(l.dir, "blocks.db")), l.open())
}

// Base returns the height of the first block, or 0.
func (l *Log) Base() int64 {
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	return l.blocks.Base()
}

// Blocks serves a peer.
func (l *Log) Blocks(wanted wire.BlockRange) (run wire.BlockRun, err error) {
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	run.Pruned = wanted.From < l.blocks.Base()
	for index := int64(0); index < min(wanted.Count, maxRunBlocks) && wire.TotalSize(run.Blocks) < maxRunBytes; index++ {
		block, commit := l.blocks.LoadBlockProto(wanted.From+index), l.blocks.LoadSeenCommit(wanted.From+index)
		if block == nil || commit == nil {
			break
		}
		encodedBlock, blockErr := block.Marshal()
		encodedCommit, commitErr := commit.ToProto().Marshal()
		if err := errors.Join(blockErr, commitErr); err != nil {
			return run, err
		}
		run.Blocks, run.Commits = append(run.Blocks, encodedBlock), append(run.Commits, encodedCommit)
	}
	return run, nil
}

func (l *Log) votesFile() string { return filepath.Join(l.dir, "votes", "wal") }

func (l *Log) prune(keep int64, latest state.State) error {
	if keep > l.blocks.Base() {
		if _, _, err := l.blocks.PruneBlocks(keep, latest); err != nil {
			return err
		}
	}
	// Between two heights, only the mark that ends the last one is needed. It may just have been rotated away.
	rotated, _ := filepath.Glob(l.votesFile() + ".*")
	newest := ""
	for _, path := range rotated {
		if len(path) > len(newest) || len(path) == len(newest) && path > newest {
			newest = path
		}
	}
	for _, path := range rotated {
		if path != newest {
			os.Remove(path)
		}
	}
	return nil
}

// markEnd lets consensus replay its votes after a crash at the next height. It does so only from such a mark,
// which is missing after a checkpoint has been installed.
func (l *Log) markEnd(height int64) error {
	votes, err := consensus.NewWAL(l.votesFile())
	if err != nil {
		return err
	}
	if err := votes.Start(); err != nil {
		return err
	}
	defer votes.Wait()
	defer votes.Stop()
	reader, found, err := votes.SearchForEndHeight(height, &consensus.WALSearchOptions{IgnoreDataCorruptionErrors: true})
	if found {
		return reader.Close()
	}
	if err != nil {
		return err
	}
	return votes.WriteSync(consensus.EndHeightMessage{Height: height})
}

// decided is a block with signatures that claim to commit it.
type decided struct {
	block  *types.Block
	parts  *types.PartSet
	commit *types.Commit
}

func parseRun(run wire.BlockRun) ([]decided, error) {
	if len(run.Blocks) != len(run.Commits) || len(run.Blocks) > maxRunBlocks {
		return nil, fmt.Errorf("%d blocks came with %d commits", len(run.Blocks), len(run.Commits))
	}
	parsed := make([]decided, len(run.Blocks))
	for index := range parsed {
		var block typesproto.Block
		var commit typesproto.Commit
		err := errors.Join(block.Unmarshal(run.Blocks[index]), commit.Unmarshal(run.Commits[index]))
		next := &parsed[index]
		if err == nil {
			next.block, err = types.BlockFromProto(&block)
		}
		if err == nil {
			next.commit, err = types.CommitFromProto(&commit)
		}
		if err == nil {
			next.parts, err = next.block.MakePartSet(types.BlockPartSizeBytes)
		}
		if err != nil {
			return nil, fmt.Errorf("malformed block: %w", err)
		}
	}
	return parsed, nil
}

func (d decided) id() types.BlockID {
	return types.BlockID{Hash: d.block.Hash(), PartSetHeader: d.parts.Header()}
}

// isLastOf checks that this is the block that led to the state.
func (d decided) isLastOf(after state.State) error {
	if !d.id().Equals(after.LastBlockID) {
		return errors.New("it is not the checkpoint's block")
	}
	return after.LastValidators.VerifyCommit(after.ChainID, d.id(), after.LastBlockHeight, d.commit)
}

// load reads one block back, unverified. CometBFT's store panics on damaged bytes.
func (l *Log) load(height int64) (found decided, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	run, err := l.Blocks(wire.BlockRange{From: height, Count: 1})
	if err != nil {
		return found, err
	}
	return onlyBlock(run)
}

func onlyBlock(run wire.BlockRun) (decided, error) {
	parsed, err := parseRun(run)
	if err != nil {
		return decided{}, err
	}
	if len(parsed) != 1 {
		return decided{}, errors.New("it is missing")
	}
	return parsed[0], nil
}
