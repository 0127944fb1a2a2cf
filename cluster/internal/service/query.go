package service

import "context"

// Query is Read for a service that can itself tell what is committed: it does not wait for a trial's outcome, and so
// may see a block that is later taken back.
func (r *Runner) Query(ctx context.Context, job Job) ([][]byte, error) {
	select {
	case r.turn <- struct{}{}:
		defer r.release()
	case <-r.lent:
		defer func() { r.lent <- struct{}{} }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if r.process == nil {
		return nil, nil
	}
	return r.call(job.message(read))
}

// lending lets queries in while the turn is held for work that does not need the process.
func (r *Runner) lending(work func() error) error {
	r.lent <- struct{}{}
	defer func() { <-r.lent }()
	return work()
}
