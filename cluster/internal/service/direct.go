package service

import "time"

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
		batch := OneBatch(requests[len(replies):])
		more, err := d.call(message{kind: execute, requests: batch, random: make([]byte, len(batch)*randomSize)})
		if err != nil {
			return nil, err
		}
		replies = append(replies, more...)
	}
	return replies, nil
}
