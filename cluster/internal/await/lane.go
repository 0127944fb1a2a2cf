package await

import "sync"

// Lane serves one batch at a time, while later calls gather into the next. A lone call is served on its own goroutine.
type Lane[Reply any] struct {
	serve func([][]byte) ([]Reply, error)
	turn  chan struct{} // whoever holds it serves all that wait

	mutex   sync.Mutex
	waiting []*errand[Reply]
}

type errand[Reply any] struct {
	requests [][]byte
	replies  []Reply
	err      error
	done     chan struct{}
}

// NewLane takes a function that gives a reply for each request, unless it fails.
func NewLane[Reply any](serve func([][]byte) ([]Reply, error)) *Lane[Reply] {
	return &Lane[Reply]{serve: serve, turn: make(chan struct{}, 1)}
}

// Join returns when the batch that holds the requests has been served.
func (l *Lane[Reply]) Join(requests ...[]byte) ([]Reply, error) {
	own := &errand[Reply]{requests: requests, done: make(chan struct{})}
	l.mutex.Lock()
	l.waiting = append(l.waiting, own)
	l.mutex.Unlock()
	select {
	case l.turn <- struct{}{}:
		l.serveWaiting()
		<-l.turn
	case <-own.done:
	}
	return own.replies, own.err
}

func (l *Lane[Reply]) serveWaiting() {
	l.mutex.Lock()
	errands := l.waiting
	l.waiting = nil
	l.mutex.Unlock()
	if len(errands) == 0 {
		return
	}
	var requests [][]byte
	for _, errand := range errands {
		requests = append(requests, errand.requests...)
	}
	replies, err := l.serve(requests)
	for _, errand := range errands {
		if count := len(errand.requests); err == nil {
			errand.replies, replies = replies[:count:count], replies[count:]
		}
		errand.err = err
		close(errand.done)
	}
}
