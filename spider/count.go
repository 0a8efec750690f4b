package spider

import (
	"context"
	"maps"
	"strings"
	"sync"
)

// These keep a batch's record and its stats small when names come from the data.
const (
	maxCounters    = 1000
	maxCounterName = 200
	otherCounters  = "other"
)

// Count adds n to a counter of the task that ctx belongs to. It is for Parse, a pipeline or a request
// hook, and does nothing elsewhere. The count is committed with the task, and so is exact after any kill.
func Count(ctx context.Context, name string, n int64) {
	CountAll(ctx, map[string]int64{counterName(name): n})
}

// CountAll is Count for several counters.
func CountAll(ctx context.Context, counts map[string]int64) {
	if len(counts) == 0 {
		return
	}
	if c, exists := ctx.Value(countersKey{}).(*Counters); exists {
		c.mu.Lock()
		defer c.mu.Unlock()
		AddCounts(&c.counts, counts)
	}
}

// AddCounts adds more to a map, which it makes if need be. Past 1,000 names, new ones count as "other".
func AddCounts(counts *map[string]int64, more map[string]int64) {
	if *counts == nil && len(more) > 0 {
		*counts = make(map[string]int64, len(more))
	}
	for name, n := range more {
		name = counterName(name)
		if len(*counts) >= maxCounters {
			if _, isKnown := (*counts)[name]; !isKnown {
				name = otherCounters
			}
		}
		(*counts)[name] += n
	}
}

// counterName returns one that MongoDB takes as the name of a field.
func counterName(name string) string {
	name = strings.ToValidUTF8(name[:min(len(name), maxCounterName)], "")
	name = strings.ReplaceAll(name, "\x00", "")
	if name == "" || name[0] == '$' {
		return "_" + name
	}
	return name
}

// Counters collect what Count is told. The zero value is ready.
type Counters struct {
	mu     sync.Mutex
	counts map[string]int64
}

type countersKey struct{}

// Context returns one in which Count adds to c.
func (c *Counters) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, countersKey{}, c)
}

// Counts returns a copy of the counts so far.
func (c *Counters) Counts() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}
