package plugin

import (
	"cmp"
	"sync"
	"time"

	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/spider"
)

const (
	chunkTasks  = 1000
	chunkBytes  = 1 << 20
	chunkLinger = 20 * time.Millisecond
)

func (s *server) Start(stream protocol.Extension_StartServer) error {
	q := &queue{stream: stream}
	err := safely(func() error { return s.extension.(spider.Spider).Start(stream.Context(), q) })
	return protocol.ToStatus(cmp.Or(err, q.send(false)))
}

// A queue sends a spider's first tasks to the host in chunks.
type queue struct {
	stream protocol.Extension_StartServer

	mu    sync.Mutex
	tasks []*protocol.Task
	size  int
	err   error
}

func (q *queue) Add(task spider.Task) error {
	q.mu.Lock()
	q.tasks, q.size = append(q.tasks, protocol.NewTask(task)), q.size+len(task.Body)+len(task.Fields)
	if len(q.tasks) == 1 {
		time.AfterFunc(chunkLinger, func() { _ = q.send(false) }) // the next Add reports a failure
	}
	due := len(q.tasks) >= chunkTasks || q.size >= chunkBytes || q.err != nil
	q.mu.Unlock()
	if due {
		return q.send(false)
	}
	return nil
}

func (q *queue) Flush() error { return q.send(true) }

func (q *queue) send(flush bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err == nil && (len(q.tasks) > 0 || flush) {
		if q.err = q.stream.Send(&protocol.TaskChunk{Tasks: q.tasks, Flush: flush}); q.err == nil && flush {
			_, q.err = q.stream.Recv()
		}
	}
	q.tasks, q.size = nil, 0
	return q.err
}
