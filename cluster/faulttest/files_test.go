package faulttest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/nfs"
	"mvee/cluster/internal/nfs/nfstest"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/status"
	"mvee/cluster/internal/wire"
)

const forgerVariable = "TEST_FORGER"

func init() {
	misbehaviours[forgerVariable] = func(honest *replica.Replica) wire.Replica { return &nfstest.Forger{Replica: honest} }
}

// fileServer is a running cluster of the file service.
type fileServer struct {
	*cluster
	address string
}

func startFileServer(t *testing.T, epoch string, environment ...string) fileServer {
	c := newCluster(t, epoch, "--service", "files")
	c.environment = environment
	c.startAll()
	c.untilQuorate()
	address, err := nfstest.Serve(t.Context(), c.client, nfs.Options{})
	must(t, err)
	return fileServer{c, address}
}

func (s fileServer) dial() *nfstest.Client {
	connection, err := nfstest.Dial(s.address)
	must(s.t, err)
	return connection
}

func (s fileServer) create(name string) nfstest.Handle {
	file, err := s.dial().Create(nfstest.In(nfstest.Handle{}, name), nfstest.Guarded(0o644))
	must(s.t, err)
	return file
}

func (s fileServer) expectContent(file nfstest.Handle, offset int, wanted []byte) {
	s.t.Helper()
	connection := s.dial()
	defer connection.Close()
	found, err := connection.ReadAt(file, uint64(offset), uint32(len(wanted)))
	if err != nil || !bytes.Equal(found, wanted) {
		s.t.Fatalf("the %d bytes at %d differ: %v", len(wanted), offset, err)
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestFilesASourceTreeComesBackWholeThroughARotationWithAForger(t *testing.T) {
	t.Parallel()
	s := startFileServer(t, "1s", forgerVariable+"=2")
	tree, err := nfstest.BuildTree(t.TempDir())
	must(t, err)
	source := t.TempDir()
	must(t, os.CopyFS(filepath.Join(source, "cluster"), os.DirFS("../internal")))
	must(t, os.WriteFile(filepath.Join(source, "large"), randomBytes(3<<20), 0o700))
	must(t, os.Symlink("large", filepath.Join(source, "link")))
	compare := func(name string) {
		back := filepath.Join(t.TempDir(), "back")
		must(t, tree.Run(t.Context(), s.address, "get", name, back, "16"))
		must(t, nfstest.Compare(source, back))
	}
	must(t, tree.Run(t.Context(), s.address, "put", source, "/first", "16"))
	compare("/first")
	must(t, tree.Run(t.Context(), s.address, "rename", "/first", "/second"))
	before := s.status().Replicas
	s.untilAll("all have been wiped since", func(r status.Replica) bool { return r.Generation > before[r.Slot].Generation })
	compare("/second")
	s.expectLogged("replica 2: forging its replies")
}

// The writes go on beyond a checkpoint, so some come back from it and some from the log.
func TestFilesACommittedWriteSurvivesKillingEverything(t *testing.T) {
	t.Parallel()
	const writers, pieceSize, piecesBeforeKill = 4, 200_001, 100
	s := startFileServer(t, "1h")
	var files [writers]nfstest.Handle
	var committed [writers][][]byte
	var connections [writers]*nfstest.Client
	var count atomic.Int64
	var group sync.WaitGroup
	for writer := range writers {
		files[writer], connections[writer] = s.create(fmt.Sprint(writer)), s.dial()
		group.Go(func() {
			for offset := uint64(0); ; offset += pieceSize {
				piece := randomBytes(pieceSize)
				if connections[writer].WriteAt(files[writer], offset, piece) != nil {
					return
				}
				committed[writer] = append(committed[writer], piece)
				count.Add(1)
			}
		})
	}
	s.until("enough is written", func() bool { return count.Load() >= piecesBeforeKill })
	s.killAll()
	// The client must not send its open batch again.
	s.client.Close()
	group.Wait()

	s.startAll()
	s.address = s.runGateway()
	s.untilQuorate()
	for writer, pieces := range committed {
		for index, piece := range pieces {
			s.expectContent(files[writer], index*pieceSize, piece)
		}
	}
}

// runGateway starts the command, and returns its address.
func (s fileServer) runGateway() (address string) {
	s.t.Cleanup(s.spawn(s.layout.Self, "gateway", s.Dir, "--listen", "127.0.0.1:0").Kill)
	s.until("the gateway listens", func() bool {
		_, said, found := strings.Cut(s.logged(), "NFS clients can connect to ")
		address, _, _ = strings.Cut(said, "\n")
		return found
	})
	return address
}

func TestFilesARecoveryMovesOnlyWhatWasWritten(t *testing.T) {
	t.Parallel()
	// Each chunk's worth of the file gets one write, so a file that was changed in place would be fetched whole.
	const pieces, pieceSize, changeSize = 48, checkpoint.ChunkSize, 4096
	s := startFileServer(t, "1h")
	file, connection, content := s.create("large"), s.dial(), randomBytes(pieces*pieceSize)
	for offset := 0; offset < len(content); offset += 3 * pieceSize {
		must(t, connection.WriteAt(file, uint64(offset), content[offset:][:3*pieceSize]))
	}
	// A refresh makes a checkpoint.
	s.untilReplaced(s.signal(0, syscall.SIGKILL))
	for offset := 0; offset < len(content); offset += pieceSize {
		copy(content[offset:], randomBytes(changeSize))
		must(t, connection.WriteAt(file, uint64(offset), content[offset:][:changeSize]))
	}
	successor := s.untilReplaced(s.signal(1, syscall.SIGKILL))
	if successor.Fetched > pieces*changeSize+2*pieceSize || successor.Reused < int64(len(content)-pieceSize) {
		t.Errorf("fetched %d bytes and kept %d, after writes of %d", successor.Fetched, successor.Reused, pieces*changeSize)
	}
	for offset := 0; offset < len(content); offset += pieceSize {
		s.expectContent(file, offset, content[offset:][:pieceSize])
	}
}
