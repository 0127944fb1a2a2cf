package service

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"mvee/cluster/internal/child"
	"mvee/cluster/internal/wire"
)

const loadTimeout = 2 * time.Minute

type process struct {
	*child.Process
	input, output *os.File
	reader        *bufio.Reader
	timeout       time.Duration
}

func startProcess(options Options) (*process, error) {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close(), theirInput.Close())
	}
	// A large message then passes in one call, where the monitor would need sixteen. If this is refused, it is only slower.
	for _, pipe := range []*os.File{theirInput, theirOutput} {
		unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, wire.MaxBatchBytes)
	}
	command := exec.Command(options.Command[0], options.Command[1:]...)
	command.Dir, command.Stdin, command.Stdout = options.Dir, theirInput, theirOutput
	started, err := child.Start(command)
	theirInput.Close()
	theirOutput.Close()
	if err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	service := &process{started, input, output, bufio.NewReaderSize(output, 64<<10), options.Timeout}
	if err := service.awaitGreeting(); err != nil {
		return nil, fmt.Errorf("the service did not start: %w", service.explain(err))
	}
	return service, nil
}

func (p *process) awaitGreeting() error {
	p.output.SetDeadline(time.Now().Add(loadTimeout))
	found := make([]byte, len(greeting))
	if _, err := io.ReadFull(p.reader, found); err != nil {
		return err
	}
	if string(found) != greeting {
		return fmt.Errorf("it began with %q, which is not version 1 of the service protocol", found)
	}
	return nil
}

// call stops the process if it fails.
func (p *process) call(sent message) ([][]byte, error) {
	deadline := time.Now().Add(p.timeout)
	if sent.kind == flush {
		deadline = time.Now().Add(loadTimeout)
	}
	p.input.SetDeadline(deadline)
	p.output.SetDeadline(deadline)
	if _, err := p.input.Write(sent.encode()); err != nil {
		return nil, p.explain(err)
	}
	replies, err := sent.readAnswer(p.reader)
	if err != nil {
		return nil, p.explain(err)
	}
	return replies, nil
}

// explain stops the process, and prefers its exit status to the error that this caused on a pipe.
func (p *process) explain(err error) error {
	defer p.stop()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("it did not answer in time")
	}
	select {
	case <-p.Done():
		return errors.New(p.Ending())
	case <-time.After(100 * time.Millisecond):
		return err
	}
}

func (p *process) stop() {
	p.Kill()
	p.input.Close()
	p.output.Close()
}
