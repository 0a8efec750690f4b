package usercode

import (
	"context"
	"sync"
	"time"
)

// outageLasts is well above the time between two calls of code that is down.
const outageLasts = 10 * time.Second

// An Outage remembers the latest call that found its code unavailable.
type Outage struct {
	mu    sync.Mutex
	cause error
	at    time.Time
}

type outageKey struct{}

// WithOutage returns a context whose calls are noted in a new Outage.
func WithOutage(ctx context.Context) context.Context {
	return context.WithValue(ctx, outageKey{}, &Outage{})
}

// OutageOf returns the context's Outage, or else one that nobody reads.
func OutageOf(ctx context.Context) *Outage {
	if outage, exists := ctx.Value(outageKey{}).(*Outage); exists {
		return outage
	}
	return &Outage{}
}

func (o *Outage) note(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cause = cause
	o.at = time.Now()
}

// Current returns the error of the code that is down now, or nil.
func (o *Outage) Current() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.at) > outageLasts {
		return nil
	}
	return o.cause
}
