package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/wire"
)

// Restore makes the state folder equal to a checkpoint that is in the store, and returns its ledger.
// It keeps a file only if this process has hashed or written it and it has not changed since.
func (s *Store) Restore(digest wire.Digest, stateDir string) ([]byte, error) {
	tree, err := readTree(digest, s.Get)
	if err != nil {
		return nil, err
	}
	kept, err := s.clear(stateDir, tree)
	if err != nil {
		return nil, err
	}
	written := make([]scannedFile, len(tree.entries))
	var writes errgroup.Group
	writes.SetLimit(parallelChunks)
	for index, entry := range tree.entries {
		path := filepath.Join(stateDir, string(entry.Path))
		if entry.Folder {
			err = errors.Join(err, os.MkdirAll(path, 0o700))
		} else if _, intact := kept[path]; !intact {
			writes.Go(func() (err error) {
				written[index], err = s.writeFile(path, entry.Content)
				return err
			})
		}
	}
	if err := errors.Join(err, writes.Wait()); err != nil {
		return nil, err
	}
	for index, file := range written {
		if file.mark != (fileMark{}) {
			kept[filepath.Join(stateDir, string(tree.entries[index].Path))] = file
		}
	}
	s.remember(kept)
	return tree.Ledger.read(s.Get)
}

// clear removes from the folder all that is not known to match the tree, and returns the files that stay.
func (s *Store) clear(stateDir string, tree *tree) (map[string]scannedFile, error) {
	wanted := map[string]entry{stateDir: {Folder: true}}
	for _, entry := range tree.entries {
		wanted[filepath.Join(stateDir, string(entry.Path))] = entry
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	kept := map[string]scannedFile{}
	return kept, filepath.WalkDir(stateDir, func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		entry, isWanted := wanted[path]
		if found.IsDir() && entry.Folder {
			return nil
		}
		known, isKnown := s.scanned[path]
		if info, err := found.Info(); err == nil && isWanted && isKnown && !entry.Folder &&
			known.mark == markOf(info) && slices.Equal(known.content, entry.Content) {
			kept[path] = known
			return nil
		}
		if err := os.RemoveAll(path); err != nil || !found.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func (s *Store) writeFile(path string, content blob) (scannedFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return scannedFile{}, err
	}
	copyErr := content.copyTo(file, s.Get)
	info, statErr := file.Stat()
	if err := errors.Join(copyErr, statErr, file.Close()); err != nil {
		return scannedFile{}, err
	}
	return scannedFile{markOf(info), content}, nil
}
