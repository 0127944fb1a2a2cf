// Package single runs one unreplicated instance of a service under the monitor, for benchmarks to compare with.
// Like a replica, it has each request on disk before it replies.
package single

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

const flushBytes = 16 << 20

// Instance has the Execute and Read of client.Client.
type Instance struct {
	runner *service.Runner

	mutex     sync.Mutex
	journal   *os.File
	unflushed int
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
	return &Instance{runner: runner, journal: journal}, err
}

// Close ends the service.
func (i *Instance) Close() {
	i.runner.Stop()
	i.journal.Close()
}

func (i *Instance) Execute(_ context.Context, requests ...[]byte) (results []client.Result, err error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if _, err := i.journal.Write(wire.Encode(requests)); err != nil {
		return nil, err
	}
	for len(results) < len(requests) {
		job := service.Job{Time: time.Now().UnixMilli(), Seed: wire.Random(), Requests: requests[len(results):]}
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
		_, err = i.runner.Checkpoint(time.Now().UnixMilli(), func() error { return i.journal.Truncate(0) })
	}
	return results, err
}

func (i *Instance) Read(ctx context.Context, requests ...[]byte) ([]client.Result, error) {
	replies, err := i.runner.Read(ctx, service.Job{Time: time.Now().UnixMilli(), Requests: requests})
	if err != nil {
		return nil, err
	}
	results := make([]client.Result, len(requests))
	for index := range results {
		if index >= len(replies) || replies[index] == nil {
			return i.Execute(ctx, requests...)
		}
		results[index].Reply = replies[index]
	}
	return results, nil
}
