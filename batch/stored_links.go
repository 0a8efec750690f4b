package batch

import "sync"

// linksPerGeneration bounds storedLinks to a few MiB.
const linksPerGeneration = 1 << 15

// storedLinks remembers links that were committed lately. Most links of a page are
// a menu's, and these need not be encoded and offered to the store again.
type storedLinks struct {
	mu           sync.RWMutex
	newer, older map[TaskID]bool
}

func (s *storedLinks) has(id TaskID) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.newer[id] || s.older[id]
}

func (s *storedLinks) add(links []TaskRow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range links {
		if s.newer == nil || len(s.newer) == linksPerGeneration {
			s.newer, s.older = map[TaskID]bool{}, s.newer
		}
		s.newer[links[i].ID] = true
	}
}
