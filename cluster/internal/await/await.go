// Package await holds the waits that a context can end.
package await

import (
	"context"
	"sync"
	"time"
)

// Sleep returns false if the context ended first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// Signal wakes everyone who waits for something to change. Its zero value is ready.
type Signal struct {
	mutex   sync.Mutex
	changed chan struct{}
}

// Next returns a channel that the next Notify closes. Take it before looking at what may change.
func (s *Signal) Next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// Notify announces a change.
func (s *Signal) Notify() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Within is Until for a call that holds its answer back while there is no news.
func (s *Signal) Within(ctx context.Context, limit time.Duration, holds func() bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.Until(ctx, holds)
}

// Until tests the condition now and after every change.
func (s *Signal) Until(ctx context.Context, holds func() bool) error {
	for {
		changed := s.Next()
		if holds() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
