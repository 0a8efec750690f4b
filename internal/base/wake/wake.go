// Package wake lets one goroutine tell another that there may be work.
package wake

// A Signal wakes its one reader. Many calls of Wake before a read count as one.
type Signal chan struct{}

// New returns a signal that has not been given.
func New() Signal { return make(Signal, 1) }

// Wake never waits.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}
