package state

import (
	"context"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
)

// hostPrefix keys the first hosts of a batch, with the trust in each. They are the
// hosts of its first tasks, and those that these redirect to.
const hostPrefix = "host/"

func (tx *transaction) addFirstHosts(hosts map[string]fetch.Trust) error {
	additions := make(map[string]*fetch.Trust, len(hosts))
	for host, trust := range hosts {
		additions[host] = &trust
	}
	return addValues(tx, tx.record.Number, hostPrefix, additions, func(sum, more *fetch.Trust) { *sum |= *more })
}

// FirstHost looks a host up among the first hosts of a batch.
func FirstHost(ctx context.Context, s store.Store, batch int, host string) (trust fetch.Trust, found bool, err error) {
	err = s.View(ctx, func(r store.Reader) (err error) {
		trust, found, err = getValue[fetch.Trust](r, batch, hostPrefix+host)
		return err
	})
	return trust, found, err
}

// FirstHostsAreKnown reports whether a batch can gain no more first hosts.
func FirstHostsAreKnown(r *Record) bool { return r.SourceDone && r.work.FirstTasksLeft <= 0 }
