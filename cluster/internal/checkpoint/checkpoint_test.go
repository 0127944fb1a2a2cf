package checkpoint

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvee/cluster/internal/wire"
)

type fixture struct {
	*Store
	t     *testing.T
	state string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) fixture {
	store, err := Open(t.TempDir())
	must(t, err)
	return fixture{store, t, t.TempDir()}
}

func (f fixture) write(name string, size int) {
	data := make([]byte, size)
	rand.Read(data)
	must(f.t, os.MkdirAll(filepath.Dir(filepath.Join(f.state, name)), 0o700))
	must(f.t, os.WriteFile(filepath.Join(f.state, name), data, 0o600))
}

func (f fixture) capture() wire.Digest {
	root, err := f.Capture([]byte("ledger"), f.state)
	must(f.t, err)
	return root
}

// expectRestores hashes the result with a new store, which remembers no files.
func (f fixture) expectRestores(root wire.Digest) {
	f.t.Helper()
	ledger, err := f.Restore(root, f.state)
	must(f.t, err)
	witness := newFixture(f.t)
	if witness.state = f.state; string(ledger) != "ledger" || witness.capture() != root {
		f.t.Error("the restored folder has another root")
	}
}

func (f fixture) source() Source {
	return Source{"honest", func(_ context.Context, digest wire.Digest) ([]byte, error) { return f.Get(digest) }}
}

func TestRestoreUndoesEveryKindOfChange(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"kept", "rewritten", "removed", "becomes-folder", "becomes-link", "becomes-file/inner", "\xff"} {
		f.write(name, ChunkSize+1)
	}
	f.write("empty", 0)
	time.Sleep(2 * clockTick)
	root := f.capture()
	kept, _ := os.Stat(filepath.Join(f.state, "kept"))

	f.write("rewritten", ChunkSize+1)
	if f.capture() == root {
		t.Error("a change of the same size went unseen")
	}
	for _, name := range []string{"removed", "becomes-folder", "becomes-link", "becomes-file"} {
		must(t, os.RemoveAll(filepath.Join(f.state, name)))
	}
	f.write("becomes-folder/inner", 1)
	f.write("becomes-file", 1)
	f.write("added/inner", 1)
	unlinked := f.capture()
	must(t, os.Symlink("kept", filepath.Join(f.state, "becomes-link")))
	if f.capture() != unlinked {
		t.Error("captured a link")
	}
	f.expectRestores(root)
	if after, _ := os.Stat(filepath.Join(f.state, "kept")); markOf(after) != markOf(kept) {
		t.Error("an unchanged file was written again")
	}
}

func TestFetchRepairsWhatDiffersDespiteALiar(t *testing.T) {
	peer, own := newFixture(t), newFixture(t)
	peer.write("data", 10*ChunkSize)
	root := peer.capture()
	liar := Source{"liar", func(context.Context, wire.Digest) ([]byte, error) { return []byte("false"), nil }}
	if err := own.Fetch(t.Context(), root, []Source{liar}, &Transfer{}); err == nil || !strings.Contains(err.Error(), "false chunk") {
		t.Fatal("believed a liar: ", err)
	}
	must(t, own.Fetch(t.Context(), root, []Source{liar, peer.source()}, &Transfer{}))

	tree, err := readTree(root, own.Get)
	must(t, err)
	for index, plant := range []func(string) error{
		func(path string) error { return os.WriteFile(path, make([]byte, ChunkSize), 0o600) },
		func(path string) error { return syscall.Mkfifo(path, 0o600) },
		func(path string) error { return os.Symlink("/dev/zero", path) },
		func(path string) error { return os.MkdirAll(path+"/inner", 0o700) },
	} {
		path := own.chunkFile(tree.entries[0].Content[index])
		must(t, os.Remove(path))
		must(t, plant(path))
	}
	var transfer Transfer
	must(t, own.Fetch(t.Context(), root, []Source{liar, peer.source()}, &transfer))
	if fetched := transfer.Fetched.Load(); fetched != 4*ChunkSize {
		t.Errorf("fetched %d bytes for 4 chunks", fetched)
	}
	own.expectRestores(root)
}

func TestPruneKeepsThreeCheckpointsWhole(t *testing.T) {
	f := newFixture(t)
	f.write("constant", 10)
	var roots []wire.Digest
	for height := range int64(5) {
		f.write("changing", 10)
		roots = append(roots, f.capture())
		must(t, f.Publish(wire.Head{Version: FormatVersion, Height: height, Root: roots[height]}))
		if oldest, err := f.Prune(height); err != nil || oldest != max(0, height-2) {
			t.Fatalf("at height %d the oldest is %d, %v", height, oldest, err)
		}
	}
	if _, err := f.Get(roots[1]); err == nil {
		t.Error("an old root is kept")
	}
	for _, root := range roots[2:] {
		f.expectRestores(root)
	}
}

func FuzzListing(f *testing.F) {
	f.Add(wire.Encode([]entry{{Path: []byte("a"), Folder: true}, {Path: []byte("a/b"), Content: blob{{1}}}}))
	f.Add(wire.Encode([]entry{{Path: []byte("a/../../b")}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parseListing(data)
		for _, entry := range entries {
			if !strings.HasPrefix(filepath.Join("/state", string(entry.Path))+"/", "/state/") {
				t.Errorf("%q escapes", entry.Path)
			}
		}
	})
}
