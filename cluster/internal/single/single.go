// Package single runs one unreplicated instance of a service under the monitor, for benchmarks to compare with.
//
// Like a replica, it has each request on disk before it replies, joins waiting requests into one synchronous write, and
// has the state on disk before it drops its journal. It leaves out signatures, the network, the hashing and copying of
// checkpoints, and any recovery from that journal.
package single

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"mvee/cluster/client"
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

	queue   sync.Mutex
	waiting []*call

	turn      sync.Mutex // whoever holds it serves all that wait
	journal   *os.File
	unflushed int
	flushed   time.Time
}

type call struct {
	requests [][]byte
	results  []client.Result
	err      error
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
	return &Instance{runner: runner, state: state, journal: journal}, err
}

// Close ends the service.
func (i *Instance) Close() {
	i.runner.Stop()
	i.journal.Close()
}

func (i *Instance) Execute(_ context.Context, requests ...[]byte) ([]client.Result, error) {
	own := &call{requests: requests}
	i.queue.Lock()
	i.waiting = append(i.waiting, own)
	i.queue.Unlock()

	i.turn.Lock()
	defer i.turn.Unlock()
	if own.results == nil && own.err == nil {
		i.serveWaiting()
	}
	return own.results, own.err
}

func (i *Instance) serveWaiting() {
	i.queue.Lock()
	calls := i.waiting
	i.waiting = nil
	i.queue.Unlock()

	var requests [][]byte
	for _, call := range calls {
		requests = append(requests, call.requests...)
	}
	results, err := i.commit(requests)
	for _, call := range calls {
		if call.err = err; err == nil {
			count := len(call.requests)
			call.results, results = results[:count:count], results[count:]
		}
	}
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

func (i *Instance) Read(ctx context.Context, requests ...[]byte) ([]client.Result, error) {
	replies, err := i.runner.Read(ctx, service.Job{Time: time.Now().UnixMilli(), Requests: service.OneBatch(requests)})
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
