// Package single runs one unreplicated instance of a service under the monitor, for benchmarks to compare with.
//
// Like a replica, it has each request on disk before it replies, serves waiting requests as one batch, and has the
// state on disk before it drops its journal. It leaves out signatures, the network, the hashing and copying of
// checkpoints, and any recovery from that journal.
package single

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/await"
	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

const flushBytes = 16 << 20

// Instance has the Execute and Read of client.Client.
type Instance struct {
	runner *service.Runner
	state  string

	writes, reads *await.Lane[client.Result]
	journal       *os.File
	unflushed     int
	flushed       time.Time
}

// Start keeps the journal and the state in an empty folder.
func Start(layout install.Layout, program, dir string) (*Instance, error) {
	journal, err := os.OpenFile(filepath.Join(dir, "journal"), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_DSYNC, 0o600)
	if err != nil {
		return nil, err
	}
	state := filepath.Join(dir, "state")
	runner, err := service.Start(service.Options{Command: []string{layout.Mvee(), "run", "--", program}, Dir: state,
		Timeout: time.Minute, Restore: func() error { return os.Mkdir(state, 0o700) }})
	instance := &Instance{runner: runner, state: state, journal: journal}
	instance.writes, instance.reads = await.NewLane(instance.commit), await.NewLane(instance.read)
	return instance, err
}

// Close ends the service.
func (i *Instance) Close() {
	i.runner.Stop()
	i.journal.Close()
}

func (i *Instance) Execute(_ context.Context, requests ...[]byte) ([]client.Result, error) {
	return i.writes.Join(requests...)
}

func (i *Instance) Read(ctx context.Context, requests ...[]byte) ([]client.Result, error) {
	results, err := i.reads.Join(requests...)
	if slices.ContainsFunc(results, func(result client.Result) bool { return result.Reply == nil }) {
		return i.Execute(ctx, requests...)
	}
	return results, err
}

func (i *Instance) read(requests [][]byte) ([]client.Result, error) {
	job := service.Job{Time: time.Now().UnixMilli(), Requests: service.OneBatch(requests)}
	replies, err := i.runner.Read(context.Background(), job)
	results := make([]client.Result, len(requests))
	for index, reply := range replies {
		results[index].Reply = reply
	}
	return results, err
}

func (i *Instance) commit(requests [][]byte) (results []client.Result, err error) {
	if _, err := i.journal.Write(wire.Encode(requests)); err != nil {
		return nil, err
	}
	for len(results) < len(requests) {
		job := service.Job{Time: time.Now().UnixMilli(), Seed: wire.Random(), Requests: service.OneBatch(requests[len(results):])}
		replies, err := i.runner.Commit(job.Seed, []service.Job{job})
		if err != nil {
			return nil, err
		}
		for _, reply := range replies[0] {
			results = append(results, client.Result{Reply: reply})
		}
	}
	if i.unflushed += wire.TotalSize(requests); i.unflushed >= flushBytes {
		i.unflushed = 0
		_, err = i.runner.Checkpoint(time.Now().UnixMilli(), i.dropJournal)
	}
	return results, err
}

func (i *Instance) dropJournal() error {
	// File times move in ticks.
	since := i.flushed.Add(-20 * time.Millisecond)
	i.flushed = time.Now()
	err := filepath.WalkDir(i.state, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err != nil || info.ModTime().Before(since) {
			return err
		}
		return durable.SyncDir(path)
	})
	return errors.Join(err, i.journal.Truncate(0))
}
