package service

import (
	"time"

	"mvee/cluster/internal/wire"
)

// Direct is a service that keeps its own files safe, with no trials or checkpoints. It is for one goroutine at a time.
type Direct struct{ *process }

// StartDirect starts the command in a folder.
func StartDirect(command []string, dir string, timeout time.Duration) (Direct, error) {
	started, err := startProcess(Options{Command: command, Dir: dir, Timeout: timeout})
	return Direct{started}, err
}

// Execute returns a reply for each request. After an error the service has been stopped.
func (d Direct) Execute(requests [][]byte) (replies [][]byte, err error) {
	for len(replies) < len(requests) {
		rest, count := requests[len(replies):], 1
		for size := len(rest[0]); count < min(len(rest), wire.MaxBatchRequests); count++ {
			if size += len(rest[count]); size > wire.MaxBatchBytes {
				break
			}
		}
		more, err := d.call(message{kind: execute, requests: rest[:count], random: make([]byte, count*randomSize)})
		if err != nil {
			return nil, err
		}
		replies = append(replies, more...)
	}
	return replies, nil
}
