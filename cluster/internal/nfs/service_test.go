package nfs_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"

	"mvee/cluster/internal/nfs"
	"mvee/cluster/internal/nfs/nfstest"
)

func TestAHandleOutlivesRestartsAndRenamesButNotItsFile(t *testing.T) {
	f := start(t)
	file := f.file("a")
	must(t, f.WriteAt(file, 0, []byte("kept")))
	number := got(f.Stat(file)).Fileid
	f.checkpoint()
	f.connect(nfs.Options{TrustRoot: true})
	must(t, f.Link(file, in(root, "b")))
	must(t, f.Remove(in(root, "a")))
	must(t, f.Rename(in(root, "b"), in(root, "c")))
	if data := got(f.ReadAt(file, 0, 100)); string(data) != "kept" {
		t.Errorf("read %q", data)
	}
	must(t, f.Remove(in(root, "c")))
	refused(t, nfsv3.NFS3ERR_STALE, errorOf(f.Stat(file)))
	if got(f.Stat(f.file("heir"))).Fileid != number {
		t.Fatal("the number was not used again")
	}
	refused(t, nfsv3.NFS3ERR_STALE, f.WriteAt(file, 0, []byte("lost")))
	refused(t, nfsv3.NFS3ERR_BADHANDLE, errorOf(f.Stat(nfstest.Handle{Data: []byte{1}})))
}

func TestTheWaysToCreateAFile(t *testing.T) {
	f := start(t)
	name, exclusive := in(root, "lock"), &nfsv3.Createhow3_EXCLUSIVE{Verf: [8]byte{1}}
	file := got(f.Create(name, exclusive))
	if again := got(f.Create(name, exclusive)); !bytes.Equal(again.Data, file.Data) {
		t.Error("a repeated call made another file")
	}
	refused(t, nfsv3.NFS3ERR_EXIST, errorOf(f.Create(name, &nfsv3.Createhow3_EXCLUSIVE{Verf: [8]byte{2}})))
	must(t, f.Set(file, nfstest.Mode(0o644)))
	refused(t, nfsv3.NFS3ERR_EXIST, errorOf(f.Create(name, exclusive)))

	must(t, f.WriteAt(file, 0, []byte("old")))
	got(f.Create(name, &nfsv3.Createhow3_UNCHECKED{ObjAttributes: nfstest.Mode(0o777)}))
	f.User.Uid = 1
	truncating := &nfsv3.Createhow3_UNCHECKED{ObjAttributes: nfstest.Size(0)}
	refused(t, nfsv3.NFS3ERR_ACCES, errorOf(f.Create(name, truncating)))
	if found := got(f.Stat(file)); found.Mode != 0o644 || found.Size != 3 {
		t.Errorf("opening the file changed it: %+v", found)
	}
	f.User.Uid = 0
	if found := got(f.Stat(got(f.Create(name, truncating)))); found.Size != 0 {
		t.Error("it was not truncated")
	}
}

// The comparison with Linux opens a file first, and has only one user unless root runs it.
func TestTheServiceChecksRightsWhateverTheClientHasDone(t *testing.T) {
	f := start(t)
	alice, bob := rpcv2.AuthsysParms{Uid: 1, Gid: 1}, rpcv2.AuthsysParms{Uid: 2, Gid: 2}
	f.User = alice
	file := got(f.Create(in(root, "secret"), nfstest.Guarded(0o040)))
	must(t, f.WriteAt(file, 0, []byte("the owner may have opened it before")))
	shared := got(f.Mkdir(in(root, "shared"), 0o777))
	must(t, f.Set(shared, nfstest.Mode(0o2777)))
	readable := got(f.Mkdir(in(root, "readable"), 0o744))
	device := &nfsv3.Mknoddata3_NF3CHR{Device: nfsv3.Devicedata3{DevAttributes: nfstest.Mode(0o666)}}
	refused(t, nfsv3.NFS3ERR_PERM, f.Mknod(in(root, "device"), device))

	f.User = bob
	refused(t, nfsv3.NFS3ERR_ACCES, errorOf(f.ReadAt(file, 0, 1)))
	refused(t, nfsv3.NFS3ERR_ACCES, f.Set(file, nfstest.Size(0)))
	refused(t, nfsv3.NFS3ERR_PERM, f.Set(file, nfstest.Mode(0o666)))
	refused(t, nfsv3.NFS3ERR_PERM, f.Remove(in(root, "secret")))
	refused(t, nfsv3.NFS3ERR_PERM, f.Rename(in(root, "secret"), in(shared, "mine")))
	if found := got(f.Stat(got(f.Mkdir(in(shared, "inner"), 0o700)))); found.Gid != alice.Gid || found.Mode != 0o2700 {
		t.Errorf("the group was not handed down: %+v", found)
	}
	listing := got(nfstest.Call(f.Client, nfs.ListPlus, &nfsv3.Readdirplus3args{Dir: readable, Maxcount: 4096}, nfsv3.ReadReaddirplus3res))
	if listing.(*nfsv3.Readdirplus3res_NFS3_OK).Resok.Reply.Entries.NameHandle.GetHandleFollows() {
		t.Error("a listing gave a handle without the right to search")
	}
	f.User.Gids = []uint32{alice.Gid}
	got(f.ReadAt(file, 0, 1))
	refused(t, nfsv3.NFS3ERR_ACCES, f.WriteAt(file, 0, []byte("x")))
}

func nanoseconds(at nfsv3.Nfstime3) int64 { return int64(at.Seconds)*1e9 + int64(at.Nseconds) }

func TestEachChangeHasALaterTimeThanTheLast(t *testing.T) {
	f := start(t)
	began := time.Now().Truncate(time.Millisecond)
	file := f.file("a")
	created := got(f.Stat(file)).Ctime
	if at := nanoseconds(created); at < began.UnixNano() || at > time.Now().UnixNano() {
		t.Error("the time is not the agreed one: ", created)
	}
	// These share one agreed time.
	got(f.repeat(nfs.Write, 5, func(int) io.WriterTo { return nfstest.Writing(file, 0, []byte("x")) }))
	written := got(f.Stat(file))
	if written.Mtime != written.Ctime || written.Mtime.Nseconds%1e6 < 4 {
		t.Errorf("after five writes in a millisecond: %+v", written)
	}
	guarded := &nfsv3.Setattr3args{Object: file, NewAttributes: nfstest.Size(0), Guard: &nfsv3.Sattrguard3_TRUE{ObjCtime: created}}
	refused(t, nfsv3.NFS3ERR_NOT_SYNC, errorOf(nfstest.Call(f.Client, nfs.SetAttributes, guarded, nfsv3.ReadSetattr3res)))
	guarded.Guard = &nfsv3.Sattrguard3_TRUE{ObjCtime: written.Ctime}
	change := got(nfstest.Call(f.Client, nfs.SetAttributes, guarded, nfsv3.ReadSetattr3res)).(*nfsv3.Setattr3res_NFS3_OK).Resok.ObjWcc
	before, after := change.Before.(*nfsv3.PreOpAttr_TRUE).Attributes, change.After.(*nfsv3.PostOpAttr_TRUE).Attributes
	if before.Ctime != written.Ctime || before.Size != 1 || after.Size != 0 || nanoseconds(after.Ctime) <= nanoseconds(before.Ctime) {
		t.Errorf("from %+v to %+v", before, after)
	}
}

func TestAListingGoesOnWhileItsDirectoryChanges(t *testing.T) {
	const count = 20_000
	f := start(t)
	got(f.repeat(nfs.Create, count, func(index int) io.WriterTo {
		return &nfsv3.Create3args{Where: in(root, fmt.Sprint(index)), How: nfstest.Guarded(0o644)}
	}))
	refused(t, nfsv3.NFS3ERR_TOOSMALL, errorOf(f.List(root, 0, 100)))
	shown := map[string]int{}
	var cookie uint64
	for page := 0; ; page++ {
		listing, last := got(f.List(root, cookie, 8192)), ""
		for entry := listing.Entries; entry != nil; entry = entry.Nextentry {
			shown[entry.Name]++
			cookie, last = entry.Cookie, entry.Name
		}
		if listing.Eof {
			break
		}
		// The entry that has the cookie goes, a new one takes its place in the table, and two are replaced.
		must(t, f.Remove(in(root, last)))
		for _, replaced := range []int{0, count - 1} {
			f.file("new")
			must(t, f.Rename(in(root, "new"), in(root, fmt.Sprint(replaced))))
		}
		if page == 10 {
			f.checkpoint()
		}
	}
	for name, times := range shown {
		if times != 1 {
			t.Errorf("%s was shown %d times", name, times)
		}
	}
	if len(shown) != count+2 {
		t.Errorf("%d names were shown", len(shown))
	}
}

func TestScatteredWritesAreKeptAndTheirSpaceReclaimed(t *testing.T) {
	const size, piece = 4 << 20, 1 << 20
	f := start(t)
	file, wanted := f.file("a"), make([]byte, size)
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 8 {
		for range 100 {
			offset := random.IntN(size)
			data := wanted[offset:min(size, offset+1+random.IntN(100_000))]
			source.Read(data)
			must(t, f.WriteAt(file, uint64(offset), data))
		}
		f.checkpoint()
	}
	must(t, f.Set(file, nfstest.Size(size)))
	for offset := 0; offset < size; offset += piece {
		if !bytes.Equal(got(f.ReadAt(file, uint64(offset), piece)), wanted[offset:][:piece]) {
			t.Error("the content differs after byte ", offset)
		}
	}
	if stored := f.stored(); stored > 3*size {
		t.Errorf("%d bytes are stored", stored)
	}
	must(t, f.Remove(in(root, "a")))
	if f.checkpoint(); f.stored() > size {
		t.Errorf("%d bytes are stored for no file", f.stored())
	}
}

func (f *fixture) stored() (size int64) {
	for _, path := range got(filepath.Glob(filepath.Join(f.instances[0].dir, "data-*"))) {
		size += got(os.Stat(path)).Size()
	}
	return size
}

func TestTheLimitsOfOneNameAndOneFile(t *testing.T) {
	f := start(t)
	limits := got(nfstest.Call(f.Client, nfs.TransferLimits, &nfsv3.Fsinfo3args{}, nfsv3.ReadFsinfo3res)).(*nfsv3.Fsinfo3res_NFS3_OK).Resok
	names := got(nfstest.Call(f.Client, nfs.NameLimits, &nfsv3.Pathconf3args{}, nfsv3.ReadPathconf3res)).(*nfsv3.Pathconf3res_NFS3_OK).Resok
	longest := strings.Repeat("n", int(names.NameMax))
	file := f.file(longest)
	for name, status := range map[string]nfsv3.Nfsstat3{longest + "n": nfsv3.NFS3ERR_NAMETOOLONG, "": nfsv3.NFS3ERR_INVAL,
		"a/b": nfsv3.NFS3ERR_INVAL, "a\x00": nfsv3.NFS3ERR_INVAL, ".": nfsv3.NFS3ERR_EXIST, "..": nfsv3.NFS3ERR_EXIST} {
		refused(t, status, errorOf(f.Mkdir(in(root, name), 0o700)))
	}
	refused(t, nfsv3.NFS3ERR_INVAL, f.Rmdir(in(root, ".")))
	refused(t, nfsv3.NFS3ERR_INVAL, f.Rename(in(root, longest), in(root, "..")))
	must(t, f.Symlink(in(root, "link"), strings.Repeat("t", 4095)))
	refused(t, nfsv3.NFS3ERR_NAMETOOLONG, f.Symlink(in(root, "longer"), strings.Repeat("t", 4096)))

	f.User.Gids = make([]uint32, 16)
	f.User.Machinename = longest
	must(t, f.WriteAt(file, limits.Maxfilesize-uint64(limits.Wtmax), make([]byte, limits.Wtmax)))
	if found := got(f.Stat(file)); found.Size != limits.Maxfilesize || found.Used != uint64(limits.Wtmax) {
		t.Errorf("the sparse file is %+v", found)
	}
	if data := got(f.ReadAt(file, 1, 1<<32-1)); !bytes.Equal(data, make([]byte, limits.Rtmax)) {
		t.Errorf("a hole gave %d bytes", len(data))
	}
	for _, offset := range []uint64{limits.Maxfilesize, 1<<64 - 1} {
		refused(t, nfsv3.NFS3ERR_FBIG, f.WriteAt(file, offset, []byte("x")))
	}
	refused(t, nfsv3.NFS3ERR_FBIG, f.Set(file, nfstest.Size(limits.Maxfilesize+1)))
	got(nfstest.Call(f.Client, nfs.Commit, &nfsv3.Commit3args{File: file}, nfsv3.ReadCommit3res))

	added, err := f.repeat(nfs.Link, 1<<20, func(index int) io.WriterTo {
		return &nfsv3.Link3args{File: file, Link: in(root, fmt.Sprint(index))}
	})
	if refused(t, nfsv3.NFS3ERR_MLINK, err); added != int(names.Linkmax)-1 {
		t.Error("links added: ", added)
	}
}

func TestTheLimitOfDepth(t *testing.T) {
	f := start(t)
	deepest := root
	for range 1024 {
		deepest = got(f.Mkdir(in(deepest, "d"), 0o700))
	}
	refused(t, nfsv3.NFS3ERR_NAMETOOLONG, errorOf(f.Mkdir(in(deepest, "d"), 0o700)))
	refused(t, nfsv3.NFS3ERR_INVAL, f.Rename(in(root, "d"), in(deepest, "loop")))
	// A move can make a tree deeper than the limit. A loop that is too long to see must still be refused.
	outer := got(f.Mkdir(in(root, "outer"), 0o700))
	must(t, f.Rename(in(root, "d"), in(outer, "d")))
	refused(t, nfsv3.NFS3ERR_NAMETOOLONG, f.Rename(in(root, "outer"), in(deepest, "loop")))
}

func TestAFullFileSystemRefusesAndRecovers(t *testing.T) {
	const block = 4096
	f := startNative(t)
	space := func() nfsv3.Fsstat3resok {
		return got(nfstest.Call(f.Client, nfs.Space, &nfsv3.Fsstat3args{}, nfsv3.ReadFsstat3res)).(*nfsv3.Fsstat3res_NFS3_OK).Resok
	}
	file, empty := f.file("a"), space()
	blocks, err := f.repeat(nfs.Write, 1<<30, func(index int) io.WriterTo {
		return nfstest.Writing(file, uint64(index)*block, []byte("x"))
	})
	if refused(t, nfsv3.NFS3ERR_NOSPC, err); uint64(blocks)*block != empty.Tbytes || space().Fbytes != 0 {
		t.Errorf("%d blocks fit in %+v", blocks, empty)
	}
	must(t, f.WriteAt(file, 1, make([]byte, 2*block)))
	refused(t, nfsv3.NFS3ERR_NOSPC, f.Symlink(in(root, "link"), "a"))

	files, err := f.repeat(nfs.Create, 1<<30, func(index int) io.WriterTo {
		return &nfsv3.Create3args{Where: in(root, fmt.Sprint(index)), How: nfstest.Guarded(0o644)}
	})
	if refused(t, nfsv3.NFS3ERR_NOSPC, err); uint64(files) != empty.Ffiles {
		t.Errorf("%d files fit in %+v", files, empty)
	}
	must(t, f.Rename(in(root, "a"), in(root, "b")))
	must(t, f.Remove(in(root, "b")))
	must(t, f.WriteAt(f.file("c"), 0, []byte("x")))
	if free := space().Fbytes; free != empty.Tbytes-block {
		t.Errorf("%d bytes are free", free)
	}
}
