package nfs_test

import (
	"io"
	"os"
	"slices"
	"testing"

	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
	"golang.org/x/sys/unix"
)

// linux is the descriptor of a folder, so that other users need no rights to the path that leads there.
type linux int

func openLinux(t *testing.T) linux {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o777))
	folder := got(unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0))
	t.Cleanup(func() { unix.Close(folder) })
	return linux(folder)
}

// become affects only this thread.
func (linux) become(user rpcv2.AuthsysParms) {
	if os.Getuid() != 0 {
		return
	}
	var groups []int
	for _, group := range user.Gids {
		groups = append(groups, int(group))
	}
	got(0, unix.Setgroups(groups))
	got(0, unix.Setfsgid(int(user.Gid)))
	got(0, unix.Setfsuid(int(user.Uid)))
}

func (l linux) stat(path string) (attributes, error) {
	var s unix.Stat_t
	err := unix.Fstatat(int(l), path, &s, unix.AT_SYMLINK_NOFOLLOW)
	return attributes{s.Mode, uint32(s.Nlink), s.Uid, s.Gid, uint64(s.Size), uint32(s.Mtim.Sec)}.comparable(), err
}

func (l linux) with(path string, flags int, use func(*os.File) error) error {
	descriptor, err := unix.Openat(int(l), path, flags, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(descriptor), path)
	defer file.Close()
	return use(file)
}

func (l linux) list(path string) (names []string, err error) {
	err = l.with(path, unix.O_RDONLY, func(folder *os.File) error {
		names, err = folder.Readdirnames(0)
		return err
	})
	slices.Sort(names)
	return names, err
}

func (l linux) read(path string, offset uint64, count uint32) (data []byte, err error) {
	err = l.with(path, unix.O_RDONLY, func(file *os.File) error {
		data, err = io.ReadAll(io.NewSectionReader(file, int64(offset), int64(count)))
		return err
	})
	return data, err
}

func (l linux) readLink(path string) (string, error) {
	target := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(int(l), path, target)
	return string(target[:max(size, 0)]), err
}

func (l linux) write(path string, offset uint64, data []byte) error {
	return l.with(path, unix.O_WRONLY, func(file *os.File) error { return errorOf(file.WriteAt(data, int64(offset))) })
}

func (l linux) truncate(path string, size uint64) error {
	return l.with(path, unix.O_WRONLY, func(file *os.File) error { return file.Truncate(int64(size)) })
}

func (l linux) make(path string, mode uint32) error {
	switch mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return unix.Mkdirat(int(l), path, mode)
	case unix.S_IFLNK:
		return unix.Symlinkat(linkTarget, int(l), path)
	}
	return unix.Mknodat(int(l), path, mode, 0)
}

func (l linux) chmod(path string, mode uint32) error { return unix.Fchmodat(int(l), path, mode, 0) }

func (l linux) chown(path string, uid, gid int) error {
	return unix.Fchownat(int(l), path, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
}

func (l linux) touch(path string, seconds uint32) error {
	var times []unix.Timespec
	if seconds != 0 {
		times = []unix.Timespec{{Sec: int64(seconds)}, {Sec: int64(seconds)}}
	}
	return unix.UtimesNanoAt(int(l), path, times, unix.AT_SYMLINK_NOFOLLOW)
}

func (l linux) remove(path string, directory bool) error {
	return unix.Unlinkat(int(l), path, map[bool]int{true: unix.AT_REMOVEDIR}[directory])
}

func (l linux) rename(from, to string) error { return unix.Renameat(int(l), from, int(l), to) }
func (l linux) link(from, to string) error   { return unix.Linkat(int(l), from, int(l), to, 0) }
