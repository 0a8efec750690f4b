package store

import "context"

// An Announcer is a Tx of a back end that has a Watcher.
type Announcer interface {
	// Announce makes every Watcher name the spider once the transaction has been committed.
	Announce() error
}

// Announce tells those who serve the spider that a transaction may give them work. It is
// for rare changes, such as a batch that opens. It does nothing on a back end that has no Watcher.
func Announce(tx Tx) error {
	if announcer, ok := tx.(Announcer); ok {
		return announcer.Announce()
	}
	return nil
}

// A Watcher follows the announcements of all spiders in a folder or a database, at a cost
// that does not grow with the number of idle ones. It belongs to one goroutine.
type Watcher interface {
	// Changes returns what has been announced since the last call, or since the Watcher was made.
	Changes(ctx context.Context) (Changes, error)
}

// Changes names the spiders that are worth a look. All is set if some names have been lost.
type Changes struct {
	Spiders []string
	All     bool
}
