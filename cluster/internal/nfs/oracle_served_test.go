package nfs_test

import (
	"cmp"
	"slices"
	"strings"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
	"golang.org/x/sys/unix"

	"mvee/cluster/internal/nfs"
	"mvee/cluster/internal/nfs/nfstest"
)

// served does what a client's kernel would: it walks paths, and asks for the rights to a file that it opens.
type served struct{ *nfstest.Client }

var kinds = map[nfsv3.Ftype3]uint32{
	nfsv3.NF3REG: unix.S_IFREG, nfsv3.NF3DIR: unix.S_IFDIR, nfsv3.NF3LNK: unix.S_IFLNK, nfsv3.NF3FIFO: unix.S_IFIFO,
}

func (s served) become(user rpcv2.AuthsysParms) { s.User = user }

func (s served) lookup(directory nfstest.Handle, name string) (nfstest.Handle, error) {
	found, err := s.Lookup(in(directory, name))
	if err == nfstest.Status(nfsv3.NFS3ERR_NOTDIR) && got(s.Stat(directory)).Type == nfsv3.NF3LNK {
		err = unix.ENOENT
	}
	return found, err
}

func (s served) find(path string) (node nfstest.Handle, err error) {
	for name := range strings.SplitSeq(path, "/") {
		if node, err = s.lookup(node, name); err != nil {
			break
		}
	}
	return node, err
}

// parent fails as a lookup of the last name would, unless that is only missing.
func (s served) parent(path string) (nfstest.Name, error) {
	above, last, _ := strings.CutLast("./"+path, "/")
	directory, err := s.find(above + "/.")
	return in(directory, last), err
}

func (s served) open(path string, rights uint32) (nfstest.Handle, error) {
	node, err := s.find(path)
	if err != nil {
		return node, err
	}
	result := got(nfstest.Call(s.Client, nfs.Access, &nfsv3.Access3args{Object: node, Access: rights}, nfsv3.ReadAccess3res))
	if result.(*nfsv3.Access3res_NFS3_OK).Resok.Access != rights {
		return node, unix.EACCES
	}
	return node, nil
}

func (s served) stat(path string) (attributes, error) {
	node, err := s.find(path)
	if err != nil {
		return attributes{}, err
	}
	a, err := s.Stat(node)
	return attributes{kinds[a.Type] | a.Mode, a.Nlink, a.Uid, a.Gid, a.Size, a.Mtime.Seconds}.comparable(), err
}

func (s served) list(path string) (names []string, err error) {
	directory, err := s.find(path)
	if err != nil {
		return nil, err
	}
	listing, err := s.List(directory, 2, 4096) // after "." and ".."
	for entry := listing.Entries; entry != nil; entry = entry.Nextentry {
		names = append(names, entry.Name)
	}
	slices.Sort(names)
	return names, err
}

func (s served) read(path string, offset uint64, count uint32) ([]byte, error) {
	file, err := s.open(path, nfsv3.ACCESS3_READ)
	if err != nil {
		return nil, err
	}
	return s.ReadAt(file, offset, count)
}

func (s served) readLink(path string) (string, error) {
	arguments := &nfsv3.Readlink3args{Symlink: got(s.find(path))}
	return got(nfstest.Call(s.Client, nfs.ReadLink, arguments, nfsv3.ReadReadlink3res)).(*nfsv3.Readlink3res_NFS3_OK).Resok.Data, nil
}

func (s served) write(path string, offset uint64, data []byte) error {
	file, err := s.open(path, nfsv3.ACCESS3_MODIFY)
	if err != nil {
		return err
	}
	return s.WriteAt(file, offset, data)
}

func (s served) set(path string, rights uint32, settings nfsv3.Sattr3) error {
	node, err := s.open(path, rights)
	if err != nil {
		return err
	}
	return s.Set(node, settings)
}

func (s served) truncate(path string, size uint64) error {
	return s.set(path, nfsv3.ACCESS3_MODIFY, nfstest.Size(size))
}

func (s served) chmod(path string, mode uint32) error { return s.set(path, 0, nfstest.Mode(mode)) }

func (s served) chown(path string, uid, gid int) error {
	settings := nfstest.Keep()
	settings.Uid, settings.Gid = &nfsv3.SetUid3_TRUE{Uid: uint32(uid)}, &nfsv3.SetGid3_TRUE{Gid: uint32(gid)}
	return s.set(path, 0, settings)
}

func (s served) touch(path string, seconds uint32) error {
	settings := nfstest.Keep()
	settings.Mtime = &nfsv3.SetMtime_SET_TO_CLIENT_TIME{Mtime: nfsv3.Nfstime3{Seconds: seconds}}
	if seconds == 0 {
		settings.Mtime = &nfsv3.SetMtime_default{SetIt: nfsv3.SET_TO_SERVER_TIME}
	}
	return s.set(path, 0, settings)
}

func (s served) make(path string, mode uint32) error {
	name, err := s.parent(path)
	switch kind := mode & unix.S_IFMT; {
	case err != nil:
		return err
	case kind == unix.S_IFDIR:
		return errorOf(s.Mkdir(name, mode))
	case kind == unix.S_IFLNK:
		return s.Symlink(name, linkTarget)
	case kind == unix.S_IFIFO:
		return s.Mknod(name, &nfsv3.Mknoddata3_NF3FIFO{PipeAttributes: nfstest.Mode(mode)})
	}
	return errorOf(s.Create(name, nfstest.Guarded(mode)))
}

func (s served) remove(path string, directory bool) error {
	name, err := s.parent(path)
	if err != nil {
		return err
	}
	if directory {
		return s.Rmdir(name)
	}
	return s.Remove(name)
}

func (s served) rename(from, to string) error {
	source, sourceErr := s.parent(from)
	target, targetErr := s.parent(to)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		return err
	}
	return s.Rename(source, target)
}

func (s served) link(from, to string) error {
	node, sourceErr := s.find(from)
	target, targetErr := s.parent(to)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		return err
	}
	return s.Link(node, target)
}
