package engine

import (
	"sync"

	"github.com/recrawl/recrawl/batch/store"
)

// linksPerGeneration bounds recentLinks to a few MiB.
const linksPerGeneration = 1 << 15

// recentLinks remembers links that were committed lately. Most links of a page are
// a menu's, and these need not be encoded and offered to the store again.
type recentLinks struct {
	mu           sync.RWMutex
	newer, older map[store.TaskID]bool
}

func (r *recentLinks) has(id store.TaskID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.newer[id] || r.older[id]
}

func (r *recentLinks) add(links []store.TaskRow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range links {
		if r.newer == nil || len(r.newer) == linksPerGeneration {
			r.older = r.newer
			r.newer = map[store.TaskID]bool{}
		}
		r.newer[links[i].ID] = true
	}
}
