package service

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"mvee/cluster/internal/wire"
)

// Options says how to run a service.
type Options struct {
	Command []string
	Dir     string        // the state folder
	Restore func() error  // makes the folder equal to the latest checkpoint
	Timeout time.Duration // for one message
}

// Harm blames one request for stopping the service.
type Harm struct {
	Job, Request int
	Cause        error
}

func (h *Harm) Error() string { return fmt.Sprint("a request stopped the service: ", h.Cause) }

// Runner executes a block on trial before the replica votes for it, so that a block that stops the service is
// never committed. It takes a trial back by restoring the checkpoint and replaying the jobs since.
//
// Read, Query and Alarms may be called from any goroutine, and the other methods from one at a time.
type Runner struct {
	options Options
	alarms  atomic.Int64

	// Held from a trial until its block is decided, so that no read sees what may be taken back.
	// A channel serves its waiters in order, which lets them in between two blocks.
	turn    chan struct{}
	lent    chan struct{} // holds a token while the turn is lent to queries
	process *process      // nil when the next user must restore
	journal []Job
	trial   *trial
}

type trial struct {
	block   wire.Digest
	replies [][][]byte
}

// Start restores the state folder and starts the service.
func Start(options Options) (*Runner, error) {
	runner := &Runner{options: options, turn: make(chan struct{}, 1), lent: make(chan struct{}, 1)}
	return runner, runner.revive()
}

// Alarms counts the times that the service stopped by itself or broke the protocol.
func (r *Runner) Alarms() int { return int(r.alarms.Load()) }

// Stop ends the service.
func (r *Runner) Stop() {
	r.acquire()
	defer r.release()
	r.discard()
}

// Try executes a proposed block. Its error is a *Harm, or else the replica cannot go on.
func (r *Runner) Try(block wire.Digest, jobs []Job) error {
	if len(jobs) == 0 || r.trial != nil && r.trial.block == block {
		return nil
	}
	r.acquire()
	replies, err := r.run(jobs)
	if err != nil {
		r.release()
		return err
	}
	r.trial = &trial{block, replies}
	r.lent <- struct{}{}
	return nil
}

// Commit returns the replies to a decided block, executing it unless it was the one on trial.
func (r *Runner) Commit(block wire.Digest, jobs []Job) (replies [][][]byte, err error) {
	if r.trial != nil && r.trial.block == block {
		<-r.lent
		replies, r.trial = r.trial.replies, nil
	} else {
		r.acquire()
		replies, err = r.run(jobs)
	}
	defer r.release()
	r.journal = append(r.journal, jobs...)
	return replies, err
}

// Read answers from committed state. A nil or missing reply means that the request must be ordered.
func (r *Runner) Read(ctx context.Context, job Job) ([][]byte, error) {
	select {
	case r.turn <- struct{}{}:
		defer r.release()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if r.process == nil {
		return nil, nil
	}
	// If a read stops the service, it is ordered next, and its trial finds the culprit.
	replies, _ := r.call(job.message(read))
	return replies, nil
}

// Checkpoint has the service flush its folder, and calls capture while the folder is at rest. It returns false if
// the service stops each time it flushes.
func (r *Runner) Checkpoint(now int64, capture func() error) (bool, error) {
	r.acquire()
	defer r.release()
	for range 2 {
		if err := r.revive(); err != nil {
			return false, err
		}
		if _, err := r.call(message{kind: flush, time: now}); err == nil {
			r.journal = nil
			return true, r.lending(capture)
		}
	}
	return false, nil
}

// acquire takes the turn, and takes back a trial that holds it.
func (r *Runner) acquire() {
	if r.trial == nil {
		r.turn <- struct{}{}
		return
	}
	<-r.lent
	log.Print("taking back a block that was not committed")
	r.trial = nil
	r.discard()
}

func (r *Runner) release() { <-r.turn }

func (r *Runner) discard() {
	if r.process != nil {
		r.process.stop()
		r.process = nil
	}
}

func (r *Runner) call(sent message) ([][]byte, error) {
	replies, err := r.process.call(sent)
	if err != nil {
		r.alarm(err.Error())
	}
	return replies, err
}

func (r *Runner) alarm(cause string) {
	log.Print("the service stopped: ", cause)
	r.alarms.Add(1)
	r.discard()
}

// revive makes sure of a process that is in the committed state.
func (r *Runner) revive() (err error) {
	if r.process != nil && r.process.Ended() {
		r.alarm(r.process.Ending())
	}
	if r.process != nil {
		return nil
	}
	if err := r.options.Restore(); err != nil {
		return err
	}
	if r.process, err = startProcess(r.options); err != nil {
		return err
	}
	for _, job := range r.journal {
		if _, err := r.call(job.message(execute)); err != nil {
			return fmt.Errorf("the service stopped on a committed request: %w", err)
		}
	}
	return nil
}

func (r *Runner) run(jobs []Job) (replies [][][]byte, err error) {
	if err := r.revive(); err != nil {
		return nil, err
	}
	replies = make([][][]byte, len(jobs))
	for index, job := range jobs {
		if replies[index], err = r.call(job.message(execute)); err != nil {
			return r.runSingly(jobs)
		}
	}
	return replies, nil
}

// runSingly finds the request that stops the service. If none does, the first stop had another cause.
func (r *Runner) runSingly(jobs []Job) ([][][]byte, error) {
	if err := r.revive(); err != nil {
		return nil, err
	}
	replies := make([][][]byte, len(jobs))
	for index, job := range jobs {
		whole := job.message(execute)
		for request, total := 0, 0; request < len(job.Requests) && total < ReplyBudget; request++ {
			reply, err := r.call(whole.only(request))
			if err != nil {
				return nil, &Harm{index, request, err}
			}
			replies[index], total = append(replies[index], reply[0]), total+len(reply[0])
		}
	}
	return replies, nil
}
