package download

import "context"

// A Semaphore bounds how many things are under way at once.
type Semaphore chan struct{}

// Acquire waits for a free place.
func (s Semaphore) Acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	default:
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release frees a place.
func (s Semaphore) Release() { <-s }
