package plugin

import (
	"sync"
	"time"

	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/spider"
)

// A chunk is sent once it has this many tasks or bytes, or its first task has waited this long.
const (
	chunkTasks  = 1000
	chunkBytes  = 1 << 20
	chunkLinger = 20 * time.Millisecond
)

// Start streams a spider's first tasks. Those that it added before an error are sent too.
func (s *server) Start(stream protocol.Extension_StartServer) error {
	q := &queue{stream: stream}
	startErr := catchPanic(func() error { return s.extension.(spider.Spider).Start(stream.Context(), q) })
	sendErr := q.send(false)
	if startErr != nil {
		return protocol.ToStatus(startErr)
	}
	return protocol.ToStatus(sendErr)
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
	q.tasks = append(q.tasks, protocol.NewTask(task))
	q.size += len(task.Body) + len(task.Fields)
	if len(q.tasks) == 1 {
		time.AfterFunc(chunkLinger, func() { _ = q.send(false) }) // the next Add reports a failure
	}
	full := len(q.tasks) >= chunkTasks || q.size >= chunkBytes
	failed := q.err != nil
	q.mu.Unlock()
	if full || failed {
		return q.send(false)
	}
	return nil
}

func (q *queue) Flush() error { return q.send(true) }

// send passes the waiting tasks to the host. With flush, it also waits until the
// host has flushed its own queue. After one failure, every call returns that error.
func (q *queue) send(flush bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	tasks := q.tasks
	q.tasks = nil
	q.size = 0
	if q.err != nil {
		return q.err
	}
	if len(tasks) == 0 && !flush {
		return nil
	}
	q.err = q.stream.Send(&protocol.TaskChunk{Tasks: tasks, Flush: flush})
	if q.err == nil && flush {
		_, q.err = q.stream.Recv()
	}
	return q.err
}
