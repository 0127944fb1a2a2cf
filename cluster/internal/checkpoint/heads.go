package checkpoint

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/wire"
)

// The newest checkpoint may not be agreed yet. The one before is, and the third serves a peer that is midway
// through fetching it.
const keptCheckpoints = 3

func (s *Store) headFile(height int64) string { return filepath.Join(s.heads, fmt.Sprint(height)) }

// Publish offers a checkpoint whose chunks are all in the store.
func (s *Store) Publish(head wire.Head) error {
	return durable.WriteFile(s.headFile(head.Height), wire.Encode(head), 0o600)
}

// Heads returns the published checkpoints, newest first. They are this replica's claims, and no more.
func (s *Store) Heads() ([]wire.Head, error) {
	names, err := os.ReadDir(s.heads)
	var heads []wire.Head
	for _, name := range names {
		path := filepath.Join(s.heads, name.Name())
		data, _ := readRegular(path)
		head, err := wire.Decode[wire.Head](data)
		if err == nil && head.Version == FormatVersion && path == s.headFile(head.Height) {
			heads = append(heads, head)
		}
	}
	slices.SortFunc(heads, func(a, b wire.Head) int { return cmp.Compare(b.Height, a.Height) })
	return heads, err
}

// Prune drops old checkpoints and every chunk that no other one uses. It returns the oldest height that stays.
// Checkpoints above the current height stay too: the replica is replaying its log towards them.
func (s *Store) Prune(current int64) (oldest int64, err error) {
	heads, err := s.Heads()
	if err != nil {
		return 0, err
	}
	used, kept := map[string]bool{}, 0
	for _, head := range heads {
		if head.Height <= current {
			kept++
		}
		if kept <= keptCheckpoints {
			oldest = head.Height
			s.markUsed(head.Root, used)
		} else if err := os.Remove(s.headFile(head.Height)); err != nil {
			return 0, err
		}
	}
	names, err := os.ReadDir(s.chunks)
	for _, name := range names {
		if used[name.Name()] {
			continue
		}
		var digest wire.Digest
		if digest.UnmarshalText([]byte(name.Name())) == nil {
			s.sound.Delete(digest)
		}
		if err := os.RemoveAll(filepath.Join(s.chunks, name.Name())); err != nil {
			return 0, err
		}
	}
	return oldest, err
}

// markUsed passes over a damaged checkpoint, whose chunks serve nobody.
func (s *Store) markUsed(root wire.Digest, used map[string]bool) {
	tree, err := readTree(root, func(digest wire.Digest) ([]byte, error) {
		used[digest.String()] = true
		return s.Get(digest)
	})
	if err != nil {
		s.scanned = nil
		return
	}
	for digest := range tree.leaves() {
		used[digest.String()] = true
	}
}
