package nfs_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/mount"
	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"

	"mvee/cluster/client"
	"mvee/cluster/internal/nfs"
	"mvee/cluster/internal/nfs/nfstest"
)

func TestLibnfsCopiesATreeWithAnyBytesInItsNames(t *testing.T) {
	f := start(t)
	tree := got(nfstest.BuildTree(t.TempDir()))
	source, back := t.TempDir(), filepath.Join(t.TempDir(), "back")
	must(t, os.CopyFS(filepath.Join(source, "größe"), os.DirFS("../../services")))
	must(t, os.WriteFile(filepath.Join(source, "\xff\n"), slices.Repeat([]byte("odd"), 1<<20), 0o751))
	must(t, os.Symlink("größe/\xfe", filepath.Join(source, "link")))
	must(t, tree.Run(t.Context(), f.address, "put", source, "/tree", "4"))
	must(t, tree.Run(t.Context(), f.address, "get", "/tree", back, "4"))
	must(t, nfstest.Compare(source, back))

	// The tools mount the folder that the file is in.
	text := got(exec.Command("nfs-cat", nfstest.URL(f.address, "/tree/größe/bytes.h")).Output())
	if string(text) != string(got(os.ReadFile("../../services/bytes.h"))) {
		t.Errorf("nfs-cat gave %.100q", text)
	}
	for path, cause := range map[string]string{"/missing": "MNT3ERR_NOENT", "/tree/link": "MNT3ERR_NOTDIR"} {
		if said, _ := exec.Command("nfs-ls", nfstest.URL(f.address, path)).CombinedOutput(); !strings.Contains(string(said), cause) {
			t.Errorf("nfs-ls of %s said %q", path, said)
		}
	}
}

func TestRootAndStrangersAreNobody(t *testing.T) {
	f := start(t)
	private := got(f.Create(in(root, "private"), nfstest.Guarded(0o660)))
	f.connect(nfs.Options{})
	f.User.Gids = []uint32{0}
	refused(t, nfsv3.NFS3ERR_ACCES, errorOf(f.ReadAt(private, 0, 1)))
	f.file("root's")
	header := f.Header(nfs.Create)
	header.Cred = rpcv2.OpaqueAuth{}
	got(f.Exchange(nfstest.Record(header, nfstest.Encode(&nfsv3.Create3args{Where: in(root, "stranger's"), How: nfstest.Guarded(0)}))))
	for _, name := range []string{"root's", "stranger's"} {
		if found := got(f.Stat(got(f.Lookup(in(root, name))))); found.Uid != 65534 || found.Gid != 65534 {
			t.Errorf("the %s file belongs to %d:%d", name, found.Uid, found.Gid)
		}
	}
}

func TestABadCallIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	f := start(t)
	for _, bad := range []struct {
		refusal string
		spoil   func(*rpcv2.CallBody)
	}{
		{"DENIED", func(h *rpcv2.CallBody) { h.Rpcvers = 3 }},
		{"DENIED", func(h *rpcv2.CallBody) { h.Cred.Flavor = rpcv2.RPCSEC_GSS }},
		{"DENIED", func(h *rpcv2.CallBody) { h.Cred.Body = h.Cred.Body[:8] }},
		{"PROG_UNAVAIL", func(h *rpcv2.CallBody) { h.Prog++ }},
		{"PROG_MISMATCH", func(h *rpcv2.CallBody) { h.Vers = 4 }},
		{"PROC_UNAVAIL", func(h *rpcv2.CallBody) { h.Proc = nfs.Commit + 1 }},
		{"GARBAGE_ARGS", func(h *rpcv2.CallBody) { h.Prog, h.Proc = mount.MOUNT_PROGRAM_PROGRAM_NUMBER, nfs.Mount }},
		{"GARBAGE_ARGS", func(*rpcv2.CallBody) {}},
	} {
		header := f.Header(nfs.Write)
		bad.spoil(&header)
		// More than may be open at once.
		for range 100 {
			if _, err := f.Exchange(nfstest.Record(header, []byte{255, 255, 255, 255})); fmt.Sprint(err) != bad.refusal {
				t.Fatalf("%+v gave %v", header, err)
			}
		}
	}
	var fragments []byte
	for piece := range slices.Chunk(nfstest.Record(f.Header(nfs.GetAttributes), make([]byte, 4))[4:], 3) {
		fragments = append(binary.BigEndian.AppendUint32(fragments, uint32(len(piece))), piece...)
	}
	if result, _, err := nfsv3.ReadGetattr3res(got(f.Exchange(append(fragments, 0x80, 0, 0, 0)))); err != nil || result.GetStatus() != 0 {
		t.Error("a call in fragments gave ", result, err)
	}
	if _, err := f.Exchange([]byte{0x80, 0x10, 0, 0}); !errors.Is(err, io.EOF) {
		t.Error("an oversized call gave ", err)
	}
}

// backend is a cluster that answers everything alike.
type backend func(context.Context) client.Result

func (b backend) Execute(ctx context.Context, _ ...[]byte) ([]client.Result, error) {
	return []client.Result{b(ctx)}, nil
}

func (b backend) Read(ctx context.Context, _ ...[]byte) ([]client.Result, error) {
	return b.Execute(ctx)
}

func (b backend) dial(t *testing.T) *nfstest.Client {
	return got(nfstest.Dial(got(nfstest.Serve(t.Context(), b, nfs.Options{}))))
}

func TestTheClustersFailuresBecomeThoseOfNFS(t *testing.T) {
	for cause, status := range map[error]nfsv3.Nfsstat3{
		client.ErrUnknown: nfsv3.NFS3ERR_JUKEBOX, client.ErrHarmful: nfsv3.NFS3ERR_SERVERFAULT,
	} {
		connection := backend(func(context.Context) client.Result { return client.Result{Err: cause} }).dial(t)
		refused(t, status, connection.Rename(in(root, "a"), in(root, "b")))
	}
}

func TestAFloodOfCallsWaitsInTheSocket(t *testing.T) {
	var started atomic.Int64
	connection := backend(func(ctx context.Context) client.Result {
		started.Add(1)
		<-t.Context().Done()
		return client.Result{Err: client.ErrClosed}
	}).dial(t)
	got(connection.Write(slices.Repeat(nfstest.Record(connection.Header(nfs.Write), nil), 500)))
	for started.Load() < 64 {
		time.Sleep(time.Millisecond)
	}
	if time.Sleep(50 * time.Millisecond); started.Load() != 64 {
		t.Errorf("%d calls run at once", started.Load())
	}
}

// Whatever a client sends, the gateway ends the connection after it, and the service lives on.
func FuzzConnection(f *testing.F) {
	served := startNative(f)
	file := served.file("a")
	for procedure, arguments := range map[uint32]io.WriterTo{
		nfs.Write:    nfstest.Writing(file, 5, []byte("data")),
		nfs.Read:     &nfsv3.Read3args{File: file, Count: 10},
		nfs.Create:   &nfsv3.Create3args{Where: in(root, "b"), How: nfstest.Guarded(0o644)},
		nfs.Rename:   &nfsv3.Rename3args{From: in(root, "b"), To: in(root, "c")},
		nfs.ListPlus: &nfsv3.Readdirplus3args{Maxcount: 1000},
	} {
		f.Add(nfstest.Record(served.Header(procedure), nfstest.Encode(arguments)))
	}
	header := served.Header(nfs.Mount)
	header.Prog = mount.MOUNT_PROGRAM_PROGRAM_NUMBER
	f.Add(nfstest.Record(header, []byte("\x00\x00\x00\x04/./a")))
	f.Fuzz(func(t *testing.T, input []byte) {
		served.t = t
		socket := got(net.Dial("tcp", served.address)).(*net.TCPConn)
		defer socket.Close()
		socket.SetLinger(0)
		socket.SetDeadline(time.Now().Add(time.Minute))
		socket.Write(input)
		socket.CloseWrite()
		if _, err := io.Copy(io.Discard, socket); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the gateway hangs")
		}
		if served.instances[0].Alarms() > 0 {
			t.Error("the service stopped")
		}
	})
}
