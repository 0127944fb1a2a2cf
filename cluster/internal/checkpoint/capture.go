package checkpoint

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/wire"
)

const (
	// How many chunks are on their way to or from the disk or the network at once.
	parallelChunks = 8
	// File times move in ticks. A file changed less than this before the end of a scan could change again unseen.
	clockTick = 20 * time.Millisecond
)

// scannedFile lets a capture skip a file that has not changed since the last one.
type scannedFile struct {
	mark    fileMark
	content blob
}

type fileMark struct {
	inode   uint64
	size    int64
	changed syscall.Timespec
}

func markOf(info fs.FileInfo) fileMark {
	status := info.Sys().(*syscall.Stat_t)
	return fileMark{status.Ino, status.Size, status.Ctim}
}

// remember keeps the files whose next change is sure to show.
func (s *Store) remember(files map[string]scannedFile) {
	for path, file := range files {
		if time.Since(time.Unix(file.mark.changed.Unix())) < clockTick {
			delete(files, path)
		}
	}
	s.scanned = files
}

type capture struct {
	store   *Store
	writes  errgroup.Group
	scanned map[string]scannedFile
}

// Capture stores the ledger and the state folder, which must be at rest, and returns their root.
func (s *Store) Capture(ledger []byte, stateDir string) (wire.Digest, error) {
	run := &capture{store: s, scanned: map[string]scannedFile{}}
	run.writes.SetLimit(parallelChunks)
	digest, err := run.tree(ledger, stateDir)
	if writeErr := run.writes.Wait(); err == nil {
		err = writeErr
	}
	if err != nil {
		return digest, fmt.Errorf("cannot make a checkpoint: %w", err)
	}
	s.remember(run.scanned)
	return digest, durable.SyncDir(s.chunks)
}

func (c *capture) tree(ledger []byte, stateDir string) (digest wire.Digest, err error) {
	var entries []entry
	err = filepath.WalkDir(stateDir, func(path string, found fs.DirEntry, err error) error {
		if err != nil || path == stateDir {
			return err
		}
		// A link or a pipe is no part of the state. To refuse it would let one request stop every replica.
		if !found.IsDir() && !found.Type().IsRegular() {
			return nil
		}
		relative, err := filepath.Rel(stateDir, path)
		next := entry{Path: []byte(relative), Folder: found.IsDir()}
		if err == nil && !next.Folder {
			next.Content, err = c.file(path, found)
		}
		entries = append(entries, next)
		return err
	})
	if err != nil {
		return digest, err
	}
	top := root{Version: FormatVersion}
	if top.Ledger, err = c.blob(bytes.NewReader(ledger), int64(len(ledger))); err != nil {
		return digest, err
	}
	listing := wire.Encode(entries)
	if top.Listing, err = c.blob(bytes.NewReader(listing), int64(len(listing))); err != nil {
		return digest, err
	}
	return c.chunk(wire.Encode(top)), nil
}

func (c *capture) file(path string, found fs.DirEntry) (blob, error) {
	info, err := found.Info()
	if err != nil {
		return nil, err
	}
	known := c.store.scanned[path]
	if mark := markOf(info); known.mark != mark {
		file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		known.mark = mark
		if known.content, err = c.blob(file, info.Size()); err != nil {
			return nil, err
		}
	}
	c.scanned[path] = known
	return known.content, nil
}

func (c *capture) blob(reader io.Reader, size int64) (content blob, err error) {
	for ; size > 0; size -= ChunkSize {
		data := make([]byte, min(size, ChunkSize))
		if _, err := io.ReadFull(reader, data); err != nil {
			return nil, err
		}
		content = append(content, c.chunk(data))
	}
	return content, nil
}

func (c *capture) chunk(data []byte) wire.Digest {
	digest := wire.Hash(data)
	c.writes.Go(func() error { return c.store.put(digest, data) })
	return digest
}
