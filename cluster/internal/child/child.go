// Package child starts processes that cannot outlive this one.
package child

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Process is a running or ended child.
type Process struct {
	command *exec.Cmd
	done    chan struct{}
}

// Start runs the command with this process's standard error. The child gets a process group of its own, so that
// a Ctrl-C reaches only the top process and is not mistaken for a crash below.
func Start(command *exec.Cmd) (*Process, error) {
	if command.Stderr == nil {
		command.Stderr = os.Stderr
	}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	process := &Process{command, make(chan struct{})}
	outcome := make(chan error)
	go func() {
		// The kernel sends the death signal when the starting thread ends, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(process.done)
		started.Lock()
		err := command.Start()
		if err == nil {
			started.pids[process.Pid()] = true
		}
		started.Unlock()
		if outcome <- err; err == nil {
			command.Wait()
			started.Lock()
			defer started.Unlock()
			delete(started.pids, process.Pid())
		}
	}()
	if err := <-outcome; err != nil {
		return nil, err
	}
	return process, nil
}

func (p *Process) Pid() int { return p.command.Process.Pid }

// Done is closed when the child has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Ended tells whether it has.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Ending describes how it ended, after Done.
func (p *Process) Ending() string { return p.command.ProcessState.String() }

// Kill ends the child and waits for that. Every process here is built to be stopped so.
func (p *Process) Kill() {
	p.command.Process.Kill()
	<-p.done
}

// Status returns its exit status, or -1 if a signal ended it, after Done.
func (p *Process) Status() int { return p.command.ProcessState.ExitCode() }
