package nfs_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"

	"mvee/cluster/client"
	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/nfs"
	"mvee/cluster/internal/nfs/nfstest"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

var (
	root nfstest.Handle
	in   = nfstest.In
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// got returns a result that the test cannot do without.
func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func refused(t *testing.T, wanted nfsv3.Nfsstat3, err error) {
	t.Helper()
	if err != nfstest.Status(wanted) {
		t.Errorf("expected %v, got %v", nfstest.Status(wanted), err)
	}
}

// instance is the real service, with its checkpoints.
type instance struct {
	*service.Runner
	dir   string
	store *checkpoint.Store
	root  wire.Digest
}

func startInstance(t testing.TB, command ...string) *instance {
	i := &instance{dir: t.TempDir(), store: got(checkpoint.Open(t.TempDir()))}
	i.root = got(i.store.Capture(nil, i.dir))
	i.Runner = got(service.Start(service.Options{Command: command, Dir: i.dir, Timeout: time.Minute,
		Restore: func() error { return errorOf(i.store.Restore(i.root, i.dir)) }}))
	t.Cleanup(func() {
		if i.Stop(); i.Alarms() > 0 {
			t.Error("the service stopped")
		}
	})
	return i
}

// fixture is a gateway before instances that get the same requests, and must give the same replies and files.
type fixture struct {
	*nfstest.Client
	t         testing.TB
	address   string
	mutex     sync.Mutex
	instances []*instance
	reads     atomic.Int32
}

func layout(t testing.TB) install.Layout {
	if os.Getenv("MVEE_BIN") == "" {
		t.Setenv("MVEE_BIN", "../../../build/bin")
	}
	return got(install.Find())
}

// start runs one instance under the monitor, and one without it that is restarted from each checkpoint.
func start(t testing.TB) *fixture {
	program := layout(t).Service("files")
	return serve(t, startInstance(t, layout(t).Mvee(), "run", "--", program), startInstance(t, program))
}

// startNative is for tests of a million calls.
func startNative(t testing.TB) *fixture {
	return serve(t, startInstance(t, layout(t).Service("files")))
}

func serve(t testing.TB, instances ...*instance) *fixture {
	f := &fixture{t: t, instances: instances}
	f.connect(nfs.Options{TrustRoot: true})
	return f
}

// connect goes on through a new gateway.
func (f *fixture) connect(options nfs.Options) {
	f.address = got(nfstest.Serve(f.t.Context(), f, options))
	f.Client = got(nfstest.Dial(f.address))
}

func (f *fixture) Execute(_ context.Context, requests ...[]byte) (results []client.Result, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	job := service.Job{Time: time.Now().UnixMilli(), Seed: wire.Random(), Requests: requests}
	var replies [][]byte
	for _, instance := range f.instances {
		own, err := instance.Commit(job.Seed, []service.Job{job})
		if err == nil && replies != nil && !slices.EqualFunc(own[0], replies, bytes.Equal) {
			err = errors.New("the instances disagree")
		}
		if err != nil {
			f.t.Error(err)
			return nil, err
		}
		replies = own[0]
	}
	for _, reply := range replies {
		results = append(results, client.Result{Reply: reply})
	}
	return results, nil
}

// Read also checks that the gateway and the service agree on what changes nothing.
func (f *fixture) Read(ctx context.Context, requests ...[]byte) ([]client.Result, error) {
	// They take turns.
	replies, err := f.instances[int(f.reads.Add(1))%len(f.instances)].Read(ctx, service.Job{Requests: requests})
	if err != nil {
		return nil, err
	}
	if len(replies) != 1 || replies[0] == nil {
		f.t.Errorf("the read %x was declined", requests[0][:8])
		return nil, client.ErrHarmful
	}
	return []client.Result{{Reply: replies[0]}}, nil
}

// checkpoint restarts the last instance from it.
func (f *fixture) checkpoint() {
	f.t.Helper()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, i := range f.instances {
		made := got(i.Checkpoint(0, func() (err error) {
			i.root, err = i.store.Capture(nil, i.dir)
			return err
		}))
		if !made || i.root != f.instances[0].root {
			f.t.Fatal("a flush failed, or the instances' files differ")
		}
	}
	last := f.instances[len(f.instances)-1]
	last.Stop()
	got(last.Commit(wire.Random(), nil))
}

// repeat sends a procedure as root straight to the service, until it fails or the count is reached.
func (f *fixture) repeat(procedure uint32, count int, arguments func(int) io.WriterTo) (succeeded int, err error) {
	header := got(binary.Append(nil, binary.BigEndian, []uint32{1, procedure, 0, 0, 0}))
	for succeeded < count {
		requests := make([][]byte, min(count-succeeded, wire.MaxBatchRequests))
		for index := range requests {
			requests[index] = slices.Concat(header, nfstest.Encode(arguments(succeeded+index)))
		}
		for _, result := range got(f.Execute(f.t.Context(), requests...)) {
			if status := binary.BigEndian.Uint32(result.Reply); status != 0 {
				return succeeded, nfstest.Status(status)
			}
			succeeded++
		}
	}
	return succeeded, nil
}

func (f *fixture) file(name string) nfstest.Handle {
	return got(f.Create(in(root, name), nfstest.Guarded(0o644)))
}
