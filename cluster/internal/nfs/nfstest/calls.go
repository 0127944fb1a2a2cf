package nfstest

import (
	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"

	"mvee/cluster/internal/nfs"
)

// Handle names a node. The empty one is the root's.
type Handle = nfsv3.NfsFh3

// Name is a name in a directory.
type Name = nfsv3.Diropargs3

// In names an entry.
func In(directory Handle, name string) Name { return Name{Dir: directory, Name: name} }

// Keep returns settings that change nothing.
func Keep() nfsv3.Sattr3 {
	return nfsv3.Sattr3{Mode: &nfsv3.SetMode3_default{}, Uid: &nfsv3.SetUid3_default{}, Gid: &nfsv3.SetGid3_default{},
		Size: &nfsv3.SetSize3_default{}, Atime: &nfsv3.SetAtime_default{}, Mtime: &nfsv3.SetMtime_default{}}
}

// Mode returns settings that change only that.
func Mode(mode uint32) nfsv3.Sattr3 {
	settings := Keep()
	settings.Mode = &nfsv3.SetMode3_TRUE{Mode: mode}
	return settings
}

// Size returns settings that change only that.
func Size(size uint64) nfsv3.Sattr3 {
	settings := Keep()
	settings.Size = &nfsv3.SetSize3_TRUE{Size: size}
	return settings
}

// Guarded creates a file if there is none.
func Guarded(mode uint32) nfsv3.Createhow3 {
	return &nfsv3.Createhow3_GUARDED{ObjAttributes: Mode(mode)}
}

func handleIn(optional nfsv3.PostOpFh3) Handle { return optional.(*nfsv3.PostOpFh3_TRUE).Handle }

func (c *Client) Stat(node Handle) (nfsv3.Fattr3, error) {
	result, err := Call(c, nfs.GetAttributes, &nfsv3.Getattr3args{Object: node}, nfsv3.ReadGetattr3res)
	if err != nil {
		return nfsv3.Fattr3{}, err
	}
	return result.(*nfsv3.Getattr3res_NFS3_OK).Resok.ObjAttributes, nil
}

func (c *Client) Set(node Handle, settings nfsv3.Sattr3) error {
	arguments := &nfsv3.Setattr3args{Object: node, NewAttributes: settings, Guard: &nfsv3.Sattrguard3_FALSE{}}
	_, err := Call(c, nfs.SetAttributes, arguments, nfsv3.ReadSetattr3res)
	return err
}

func (c *Client) Lookup(name Name) (Handle, error) {
	result, err := Call(c, nfs.Lookup, &nfsv3.Lookup3args{What: name}, nfsv3.ReadLookup3res)
	if err != nil {
		return Handle{}, err
	}
	return result.(*nfsv3.Lookup3res_NFS3_OK).Resok.Object, nil
}

func (c *Client) ReadAt(file Handle, offset uint64, count uint32) ([]byte, error) {
	result, err := Call(c, nfs.Read, &nfsv3.Read3args{File: file, Offset: offset, Count: count}, nfsv3.ReadRead3res)
	if err != nil {
		return nil, err
	}
	return result.(*nfsv3.Read3res_NFS3_OK).Resok.Data, nil
}

// Writing returns the arguments of a write.
func Writing(file Handle, offset uint64, data []byte) *nfsv3.Write3args {
	return &nfsv3.Write3args{File: file, Offset: offset, Count: uint32(len(data)), Data: data}
}

func (c *Client) WriteAt(file Handle, offset uint64, data []byte) error {
	_, err := Call(c, nfs.Write, Writing(file, offset, data), nfsv3.ReadWrite3res)
	return err
}

func (c *Client) Create(name Name, how nfsv3.Createhow3) (Handle, error) {
	result, err := Call(c, nfs.Create, &nfsv3.Create3args{Where: name, How: how}, nfsv3.ReadCreate3res)
	if err != nil {
		return Handle{}, err
	}
	return handleIn(result.(*nfsv3.Create3res_NFS3_OK).Resok.Obj), nil
}

func (c *Client) Mkdir(name Name, mode uint32) (Handle, error) {
	result, err := Call(c, nfs.MakeDirectory, &nfsv3.Mkdir3args{Where: name, Attributes: Mode(mode)}, nfsv3.ReadMkdir3res)
	if err != nil {
		return Handle{}, err
	}
	return handleIn(result.(*nfsv3.Mkdir3res_NFS3_OK).Resok.Obj), nil
}

func (c *Client) Symlink(name Name, target string) error {
	link := nfsv3.Symlinkdata3{SymlinkAttributes: Keep(), SymlinkData: target}
	_, err := Call(c, nfs.MakeSymlink, &nfsv3.Symlink3args{Where: name, Symlink: link}, nfsv3.ReadSymlink3res)
	return err
}

func (c *Client) Mknod(name Name, what nfsv3.Mknoddata3) error {
	_, err := Call(c, nfs.MakeSpecial, &nfsv3.Mknod3args{Where: name, What: what}, nfsv3.ReadMknod3res)
	return err
}

func (c *Client) Remove(name Name) error {
	_, err := Call(c, nfs.Remove, &nfsv3.Remove3args{Object: name}, nfsv3.ReadRemove3res)
	return err
}

func (c *Client) Rmdir(name Name) error {
	_, err := Call(c, nfs.RemoveDirectory, &nfsv3.Rmdir3args{Object: name}, nfsv3.ReadRmdir3res)
	return err
}

func (c *Client) Rename(from, to Name) error {
	_, err := Call(c, nfs.Rename, &nfsv3.Rename3args{From: from, To: to}, nfsv3.ReadRename3res)
	return err
}

func (c *Client) Link(file Handle, name Name) error {
	_, err := Call(c, nfs.Link, &nfsv3.Link3args{File: file, Link: name}, nfsv3.ReadLink3res)
	return err
}

// List returns the entries after a cookie that fit in so many bytes.
func (c *Client) List(directory Handle, cookie uint64, size uint32) (nfsv3.Dirlist3, error) {
	result, err := Call(c, nfs.List, &nfsv3.Readdir3args{Dir: directory, Cookie: cookie, Count: size}, nfsv3.ReadReaddir3res)
	if err != nil {
		return nfsv3.Dirlist3{}, err
	}
	return result.(*nfsv3.Readdir3res_NFS3_OK).Resok.Reply, nil
}
