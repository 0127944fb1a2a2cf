package single

import (
	"sync"

	"mvee/cluster/client"
)

// lane serves one batch at a time, while later calls gather into the next. A lone call is served on its own goroutine.
type lane struct {
	queue   sync.Mutex
	waiting []*call
	turn    sync.Mutex // whoever holds it serves all that wait
}

type call struct {
	requests [][]byte
	results  []client.Result
	err      error
	served   bool
}

func (l *lane) join(requests [][]byte, serve func([][]byte) ([]client.Result, error)) ([]client.Result, error) {
	own := &call{requests: requests}
	l.queue.Lock()
	l.waiting = append(l.waiting, own)
	l.queue.Unlock()

	l.turn.Lock()
	defer l.turn.Unlock()
	if !own.served {
		l.serveWaiting(serve)
	}
	return own.results, own.err
}

func (l *lane) serveWaiting(serve func([][]byte) ([]client.Result, error)) {
	l.queue.Lock()
	calls := l.waiting
	l.waiting = nil
	l.queue.Unlock()

	var requests [][]byte
	for _, call := range calls {
		requests = append(requests, call.requests...)
	}
	results, err := serve(requests)
	for _, call := range calls {
		if call.served, call.err = true, err; err == nil {
			count := len(call.requests)
			call.results, results = results[:count:count], results[count:]
		}
	}
}
