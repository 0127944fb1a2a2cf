package checkpoint

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"

	"mvee/cluster/internal/wire"
)

// FormatVersion covers heads, roots and listings.
const FormatVersion = 1

// blob is a byte string, as the digests of its chunks.
type blob []wire.Digest

type root struct {
	Version int
	Ledger  blob
	Listing blob
}

// entry is a file or a folder of the service's state. A folder precedes what it holds.
type entry struct {
	Path    []byte // relative; Linux names need not be UTF-8
	Folder  bool
	Content blob
}

// tree is a checkpoint with its inner nodes read.
type tree struct {
	root
	entries []entry
}

type getter func(wire.Digest) ([]byte, error)

func (b blob) copyTo(writer io.Writer, get getter) error {
	for _, digest := range b {
		data, err := get(digest)
		if err != nil {
			return err
		}
		if _, err := writer.Write(data); err != nil {
			return err
		}
	}
	return nil
}

func (b blob) read(get getter) ([]byte, error) {
	var content bytes.Buffer
	err := b.copyTo(&content, get)
	return content.Bytes(), err
}

func readTree(digest wire.Digest, get getter) (*tree, error) {
	data, err := get(digest)
	if err != nil {
		return nil, err
	}
	top, err := wire.Decode[root](data)
	if err != nil {
		return nil, err
	}
	if top.Version != FormatVersion {
		return nil, fmt.Errorf("the checkpoint has version %d, and this program reads version %d", top.Version, FormatVersion)
	}
	if data, err = top.Listing.read(get); err != nil {
		return nil, err
	}
	entries, err := parseListing(data)
	return &tree{top, entries}, err
}

func parseListing(data []byte) ([]entry, error) {
	entries, err := wire.Decode[[]entry](data)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !filepath.IsLocal(string(entry.Path)) {
			return nil, fmt.Errorf("the checkpoint names %q, which is outside the state folder", entry.Path)
		}
	}
	return entries, nil
}

// leaves returns the chunks of the ledger and the files, each once.
func (t *tree) leaves() map[wire.Digest]bool {
	leaves := map[wire.Digest]bool{}
	add := func(content blob) {
		for _, digest := range content {
			leaves[digest] = true
		}
	}
	add(t.Ledger)
	for _, entry := range t.entries {
		add(entry.Content)
	}
	return leaves
}
