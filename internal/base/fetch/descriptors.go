package fetch

import (
	"net"
	"sync"
)

// connections keeps the idle connections of all clients from using up the process's descriptors.
var connections = connectionBudget{limit: descriptorLimit() / 2, open: map[*transports]int{}}

// A connectionBudget counts open connections. It never refuses one: `concurrency` bounds those that are in use.
type connectionBudget struct {
	limit int

	mu    sync.Mutex
	open  map[*transports]int
	total int
}

// makeRoom closes the idle connections of the client that has the most, if the budget is spent.
func (b *connectionBudget) makeRoom() {
	if largest := b.largestIfSpent(); largest != nil {
		largest.closeIdle()
	}
}

func (b *connectionBudget) largestIfSpent() (largest *transports) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total < b.limit {
		return nil
	}
	for owner, count := range b.open {
		if count > b.open[largest] {
			largest = owner
		}
	}
	return largest
}

// track counts a connection until it is closed.
func (b *connectionBudget) track(owner *transports, conn net.Conn) net.Conn {
	b.add(owner, 1)
	return &trackedConn{Conn: conn, forget: sync.OnceFunc(func() { b.add(owner, -1) })}
}

func (b *connectionBudget) add(owner *transports, change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += change
	b.open[owner] += change
	if b.open[owner] == 0 {
		delete(b.open, owner)
	}
}

type trackedConn struct {
	net.Conn
	forget func()
}

func (c *trackedConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
