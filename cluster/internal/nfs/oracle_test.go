package nfs_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
	"golang.org/x/sys/unix"

	"mvee/cluster/internal/nfs/nfstest"
)

// A fileSystem is Linux's own or the service. Paths are relative, and no symbolic link leads anywhere.
type fileSystem interface {
	become(rpcv2.AuthsysParms)
	stat(path string) (attributes, error)
	list(path string) ([]string, error)
	read(path string, offset uint64, count uint32) ([]byte, error)
	readLink(path string) (string, error)
	write(path string, offset uint64, data []byte) error
	truncate(path string, size uint64) error
	make(path string, mode uint32) error // the mode has the type
	chmod(path string, mode uint32) error
	chown(path string, uid, gid int) error
	touch(path string, seconds uint32) error // 0 for now
	remove(path string, directory bool) error
	rename(from, to string) error
	link(from, to string) error
}

type attributes struct {
	Mode, Links, UID, GID uint32
	Size                  uint64
	Modified              uint32 // 0 for any time but one that the test has set
}

const (
	linkTarget = "/nowhere/at/all"
	oldTimes   = 1 << 20
)

func (a attributes) comparable() attributes {
	if a.is(unix.S_IFDIR) {
		a.Size = 0
	}
	if a.Modified > oldTimes {
		a.Modified = 0
	}
	return a
}

func (a attributes) is(kind uint32) bool { return a.Mode&unix.S_IFMT == kind }

// outcome names errors as Linux does.
func outcome(err error) string {
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		return unix.ErrnoName(number)
	}
	return strings.Replace(fmt.Sprint(err), "NFS3ERR_", "E", 1)
}

// users returns the one who owns the tree first. Only root can act as others.
func users() []rpcv2.AuthsysParms {
	if os.Getuid() != 0 {
		own := rpcv2.AuthsysParms{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())}
		return []rpcv2.AuthsysParms{own}
	}
	return []rpcv2.AuthsysParms{{}, {Uid: 1, Gid: 1}, {Uid: 2, Gid: 2, Gids: []uint32{1}}, {Uid: 3, Gid: 2}}
}

type step struct {
	name string
	run  func(fileSystem) (any, error)
}

type dice struct {
	*rand.Rand
	bytes *rand.ChaCha8
}

func (d dice) pick[T any](choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) path() string {
	names := make([]string, d.pick(1, 1, 2, 2, 2, 3))
	for index := range names {
		names[index] = d.pick("a", "b", "c")
	}
	return strings.Join(names, "/")
}

// size is often near the edge of a block.
func (d dice) size() uint64 {
	return uint64(d.pick(d.IntN(100), d.IntN(30_000), max(0, 4096*d.IntN(8)+d.IntN(3)-1), d.IntN(300_000)))
}

// steps returns what the user could do to a path, which has these attributes if it exists.
func (d dice) steps(user rpcv2.AuthsysParms, path string, found attributes) []step {
	other, offset, data := d.path(), d.size(), make([]byte, 1+d.size())
	d.bytes.Read(data)
	mode := d.pick(0o777, 0o777, 0o775, 0o1777, 0o2777, 0o6777, d.Uint32N(0o10000))
	uid, gid := d.pick(-1, -1, int(d.pick(users()...).Uid)), d.pick(int(d.pick(users()...).Gid), 4321)
	seconds := d.pick(0, 1+d.Uint32N(oldTimes))
	kind := d.pick[uint32](unix.S_IFREG, unix.S_IFREG, unix.S_IFDIR, unix.S_IFDIR, unix.S_IFDIR, unix.S_IFLNK, unix.S_IFIFO)
	create := step{"make", func(s fileSystem) (any, error) { return nil, s.make(path, kind|mode) }}
	steps := []step{create, create,
		{"unlink", func(s fileSystem) (any, error) { return nil, s.remove(path, false) }},
		{"rmdir", func(s fileSystem) (any, error) { return nil, s.remove(path, true) }},
		{"rename", func(s fileSystem) (any, error) { return nil, s.rename(path, other) }},
		{"chown", func(s fileSystem) (any, error) { return nil, s.chown(path, uid, gid) }},
		{"touch", func(s fileSystem) (any, error) { return nil, s.touch(path, seconds) }},
	}
	// Whether one may link to another's file is a setting of the client's kernel.
	if user.Uid == found.UID || user.Uid == 0 {
		steps = append(steps, step{"link", func(s fileSystem) (any, error) { return nil, s.link(path, other) }})
	}
	if found.is(unix.S_IFLNK) {
		return append(steps, step{"readlink", func(s fileSystem) (any, error) { return s.readLink(path) }})
	}
	steps = append(steps, step{"chmod", func(s fileSystem) (any, error) { return nil, s.chmod(path, mode) }})
	if found.is(unix.S_IFDIR) {
		steps = append(steps, step{"list", func(s fileSystem) (any, error) { return s.list(path) }})
	}
	if found.is(unix.S_IFREG) {
		write := step{"write", func(s fileSystem) (any, error) { return nil, s.write(path, offset, data) }}
		read := step{"read", func(s fileSystem) (any, error) { return digest(s.read(path, offset, uint32(len(data)))) }}
		steps = append(steps, write, write, write, write, read, read,
			step{"truncate", func(s fileSystem) (any, error) { return nil, s.truncate(path, offset) }})
	}
	return steps
}

func digest(data []byte, err error) (any, error) {
	return [2]int{len(data), int(crc32.ChecksumIEEE(data))}, err
}

type comparison struct {
	t             *testing.T
	linux, served fileSystem
	seen          map[string]bool
}

func (c comparison) same(context string, s step) (any, error) {
	wanted, wantedErr := s.run(c.linux)
	found, err := s.run(c.served)
	if outcome(err) != outcome(wantedErr) || err == nil && fmt.Sprint(found) != fmt.Sprint(wanted) {
		c.t.Fatalf("%s: %s gave %+v, %v; on Linux %+v, %v", context, s.name, found, err, wanted, wantedErr)
	}
	c.seen[outcome(err)] = true
	c.seen[s.name] = c.seen[s.name] || err == nil
	return found, err
}

func (c comparison) stat(context, path string) attributes {
	found, _ := c.same(context, step{"stat", func(s fileSystem) (any, error) { return s.stat(path) }})
	return found.(attributes)
}

func (c comparison) become(user rpcv2.AuthsysParms) {
	c.linux.become(user)
	c.served.become(user)
}

// wholeTree opens each node to its owner once it has been compared.
func (c comparison) wholeTree(path string) {
	found := c.stat(path, path)
	if !found.is(unix.S_IFDIR) && !found.is(unix.S_IFREG) {
		return
	}
	c.same(path, step{"chmod", func(s fileSystem) (any, error) { return nil, s.chmod(path, 0o777) }})
	if found.is(unix.S_IFREG) {
		c.same(path, step{"read", func(s fileSystem) (any, error) { return digest(s.read(path, 0, 1<<20)) }})
		return
	}
	for _, name := range got(c.same(path, step{"list", func(s fileSystem) (any, error) { return s.list(path) }})).([]string) {
		c.wholeTree(path + "/" + name)
	}
}

func TestRandomOperationsGoAsOnLinux(t *testing.T) {
	const rounds, stepsPerRound = 8, 500
	f := start(t)
	defer unix.Umask(unix.Umask(0))
	// The thread changes its user, and so must end with the test.
	runtime.LockOSThread()
	c := comparison{t, openLinux(t), served{f.Client}, map[string]bool{}}
	owner := users()[0]
	settings := nfstest.Mode(0o777)
	settings.Uid, settings.Gid = &nfsv3.SetUid3_TRUE{Uid: owner.Uid}, &nfsv3.SetGid3_TRUE{Gid: owner.Gid}
	must(t, f.Set(root, settings))
	defer c.become(owner)

	source := rand.NewChaCha8([32]byte{1})
	d := dice{rand.New(source), source}
	for round := range rounds {
		for index := range stepsPerRound {
			user, path := d.pick(users()...), d.path()
			c.become(user)
			context := fmt.Sprintf("round %d, step %d, user %d, %s", round, index, user.Uid, path)
			before := c.stat(context, path)
			next := d.pick(d.steps(user, path, before)...)
			context += fmt.Sprintf(" (%+v)", before)
			c.same(context, next)
			c.stat(context+", after "+next.name, path)
		}
		c.become(owner)
		f.checkpoint()
		c.wholeTree(".")
	}
	for _, wanted := range strings.Fields("make unlink rmdir rename chown touch link readlink chmod list write read truncate " +
		"ENOENT EEXIST ENOTDIR EISDIR ENOTEMPTY EINVAL EPERM EACCES") {
		if !c.seen[wanted] {
			t.Errorf("%s never came about, among %v", wanted, slices.Sorted(maps.Keys(c.seen)))
		}
	}
}
