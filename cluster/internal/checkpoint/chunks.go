// Package checkpoint stores snapshots of a replica's state as Merkle trees of content-addressed chunks.
//
// A root chunk lists the chunks of the ledger and of a listing, and the listing names the chunks of each file.
// Every read is checked against the digest that it was asked by, so nothing on the disk is trusted.
package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/wire"
)

const (
	// ChunkSize is the unit of comparison and of transfer.
	ChunkSize = 256 << 10
	// ChunksFolder may be handed from a wiped replica to its successor.
	ChunksFolder = "chunks"

	headsFolder = "checkpoints"
)

// Store is one replica's checkpoints. Get and Heads may run beside any other method.
type Store struct {
	chunks, heads string
	sound         sync.Map // digests that this process has written or verified
	scanned       map[string]scannedFile
}

// Open uses or creates the store in a replica's folder.
func Open(dir string) (*Store, error) {
	store := &Store{chunks: filepath.Join(dir, ChunksFolder), heads: filepath.Join(dir, headsFolder)}
	return store, errors.Join(os.MkdirAll(store.chunks, 0o700), os.MkdirAll(store.heads, 0o700), durable.SyncDir(dir))
}

func (s *Store) chunkFile(digest wire.Digest) string { return filepath.Join(s.chunks, digest.String()) }

// Get returns a chunk if the disk has it intact.
func (s *Store) Get(digest wire.Digest) ([]byte, error) {
	data, err := readRegular(s.chunkFile(digest))
	if err == nil && wire.Hash(data) != digest {
		err = fmt.Errorf("chunk %s is damaged", digest)
	}
	if err != nil {
		s.sound.Delete(digest)
		return nil, err
	}
	return data, nil
}

// readRegular expects a folder that an intruder has had: a name may be a link, a pipe or a huge file.
func readRegular(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > ChunkSize {
		return nil, fmt.Errorf("%s is not a file of at most %d bytes", path, ChunkSize)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

func (s *Store) put(digest wire.Digest, data []byte) error {
	if _, present := s.sound.Load(digest); present {
		return nil
	}
	// A replica that replays its log makes again the chunks that it already has.
	if _, err := s.Get(digest); err != nil {
		if err := os.RemoveAll(s.chunkFile(digest)); err != nil {
			return err
		}
		if err := durable.Replace(s.chunkFile(digest), data, 0o600); err != nil {
			return err
		}
	}
	s.sound.Store(digest, true)
	return nil
}
