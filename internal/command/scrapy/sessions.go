package scrapy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/internal/command/pluginhost"
)

// staleAfter is how long a session outlives the start of its spider's next one. Its spider_closed
// may yet come, or may have gone to another worker.
const staleAfter = time.Minute

// A sessionKey names a batch, or with batch 0 the trials of some settings.
type sessionKey struct {
	spider   string
	batch    int
	settings string
}

// A session is the processes of one batch of one spider.
type session struct {
	starting sync.Mutex
	plugin   atomic.Pointer[pluginhost.Plugin]
	// stop is why the spider has asked to stop, if it has.
	stop atomic.Pointer[string]
}

type sessions struct {
	mu   sync.Mutex
	open map[sessionKey]*session
}

// get returns a key's session, which may have no processes yet.
func (s *sessions) get(key sessionKey, log zerolog.Logger) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.open[key]; found != nil {
		return found
	}
	for other, stale := range s.open {
		isTrial := key.batch == 0
		if other.spider == key.spider && (other.batch == 0) == isTrial && other.batch <= key.batch {
			time.AfterFunc(staleAfter, func() { s.end(other, stale, log) })
		}
	}
	if s.open == nil {
		s.open = map[sessionKey]*session{}
	}
	s.open[key] = &session{}
	return s.open[key]
}

// end lets a session's pipelines close, and ends its processes.
func (s *sessions) end(key sessionKey, ended *session, log zerolog.Logger) {
	s.mu.Lock()
	if s.open[key] == ended {
		delete(s.open, key)
	}
	s.mu.Unlock()
	ended.starting.Lock()
	defer ended.starting.Unlock()
	if plugin := ended.plugin.Swap(nil); plugin != nil {
		if err := plugin.Close(context.Background()); err != nil {
			log.Warn().Msg(err.Error())
		}
	}
}

func (s *sessions) endAll(log zerolog.Logger) {
	var ending sync.WaitGroup
	s.mu.Lock()
	for key, open := range s.open {
		ending.Go(func() { s.end(key, open, log) })
	}
	s.mu.Unlock()
	ending.Wait()
}
