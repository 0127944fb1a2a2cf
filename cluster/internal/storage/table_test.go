package storage

import (
	"bytes"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"mvee/cluster/internal/install"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// restart kills the server's service, and opens the folder again with the real one under the real monitor.
func restart(t *testing.T, old *Server) *Server {
	if os.Getenv("MVEE_BIN") == "" {
		t.Setenv("MVEE_BIN", "../../../build/bin")
	}
	layout, assignment := must(install.Find()), Assignment{Dir: t.TempDir()}
	if old != nil {
		old.table.service.Kill()
		assignment = old.Assignment
	}
	server := must(Open(assignment, []string{layout.Mvee(), "run", "--", layout.Service("objects")}))
	t.Cleanup(server.table.service.Kill)
	return server
}

func segments(s *Server) (paths []string, size int64) {
	paths = must(filepath.Glob(filepath.Join(s.objectsDir(), "segment-*")))
	for _, path := range paths {
		size += must(os.Stat(path)).Size()
	}
	return paths, size
}

func TestTheTableIsAMapAcrossRestartsAndReclaimsSpace(t *testing.T) {
	server, model := restart(t, nil), map[wire.Digest]verified{}
	source := rand.NewChaCha8([32]byte{1})
	random, written := rand.New(source), 0
	for range 12 {
		for range 30 {
			var batch []verified
			for range 1 + random.IntN(20) {
				next := verified{object.Entry{ID: wire.Digest{byte(random.IntN(8) * 32), 0, byte(random.IntN(12))},
					Version: object.Version{Counter: uint64(written>>20 + random.IntN(300))}},
					make([]byte, 1+random.IntN(1<<random.IntN(20)))}
				source.Read(next.encoded)
				if held, found := model[next.ID]; !found || held.Version.Compare(next.Version) < 0 {
					model[next.ID], written = next, written+len(next.encoded)+1<<20
				}
				batch = append(batch, next)
			}
			must(server.table.put(batch...))
			for _, put := range batch {
				if cached := server.table.recent.get(put.ID); cached != nil && !bytes.Equal(cached, model[put.ID].encoded) {
					t.Fatal("the cache differs at ", put.ID)
				}
			}
		}
		server = restart(t, server)
		ids := slices.SortedFunc(maps.Keys(model), func(a, b wire.Digest) int { return bytes.Compare(a[:], b[:]) })
		listed, found := must(server.table.list(wire.Digest{}, math.MaxUint64)), must(server.table.get(ids...))
		for index, id := range ids {
			if len(listed) != len(ids) || listed[index] != model[id].Entry || !bytes.Equal(found[index], model[id].encoded) {
				t.Fatal("the table differs at ", id)
			}
		}
		if part := must(server.table.list(ids[3], 64<<56)); part[0].ID != ids[3] || part[len(part)-1].ID[0] > 64 {
			t.Fatal("a list leaves its span")
		}
	}
	paths, size := segments(server)
	if slices.Contains(paths, filepath.Join(server.objectsDir(), "segment-1")) || size > 40<<20 {
		t.Errorf("%d bytes are kept in %v", size, paths)
	}
}

func immutable(text string) verified {
	made := object.Object{Data: []byte(text)}
	return verified{made.Entry(), wire.Encode(made)}
}

func (s *Server) holds(wanted verified) bool {
	return bytes.Equal(must(s.table.get(wanted.ID))[0], wanted.encoded)
}

func TestAnUnfinishedWriteCostsNoEarlierOne(t *testing.T) {
	for name, tear := range map[string]func([]byte) []byte{
		"cut in the object": func(data []byte) []byte { return data[:len(data)-3] },
		"cut in the header": func(data []byte) []byte { return data[:len(data)-40] },
		"zeros":             func(data []byte) []byte { return append(data[:len(data)-3], 0, 0, 0) },
	} {
		server, first, later := restart(t, nil), immutable("first"), immutable("later")
		must(server.table.put(first, verified{object.Entry{ID: first.ID, Version: object.Version{Counter: 1}}, []byte("torn")}))
		paths, _ := segments(server)
		must(0, os.WriteFile(paths[0], tear(must(os.ReadFile(paths[0]))), 0o600))
		server = restart(t, server)
		must(server.table.put(later))
		if server = restart(t, server); !server.holds(first) || !server.holds(later) {
			t.Error("an object was lost after: ", name)
		}
	}
}

func TestWhatAnIntruderPlantsGivesWay(t *testing.T) {
	server, genuine := restart(t, nil), immutable("genuine")
	must(server.table.put(verified{object.Entry{ID: genuine.ID, Version: object.Version{Counter: math.MaxUint64}}, []byte("planted")}))
	must(0, os.Symlink("/dev/zero", filepath.Join(server.objectsDir(), "segment-9")))
	must(0, os.WriteFile(filepath.Join(server.objectsDir(), "segment-5"), []byte("junk"), 0))
	server = restart(t, server)
	if held := must(server.keep(genuine)); len(held) > 0 || !restart(t, server).holds(genuine) {
		t.Error("the planted object stood in the way")
	}
}
