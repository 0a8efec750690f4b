package state

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/batch/store"
)

const refusalsKey = "refusals"

// A Refusal is that of an account's last login. Version is that of the credentials which were refused.
type Refusal struct {
	At      time.Time `cbor:"1,keyasint,omitzero"`
	Version uint16    `cbor:"2,keyasint,omitempty"`
	Cause   string    `cbor:"3,keyasint,omitempty"`
}

// Refusals are by the names of accounts.
type Refusals map[string]Refusal

func getRefusals(r store.Reader) (Refusals, error) {
	refusals, _, err := getValue[Refusals](r, spiderWide, refusalsKey)
	return refusals, err
}

// ReadRefusals returns those that stand.
func ReadRefusals(ctx context.Context, s store.Store) (Refusals, error) {
	return store.Read(ctx, s, getRefusals)
}

// SetRefusal stores an account's refusal, or with nil forgets it.
func SetRefusal(ctx context.Context, s store.Store, account string, refusal *Refusal) error {
	return s.Update(ctx, func(tx store.Tx) error {
		refusals, err := getRefusals(tx)
		if err != nil {
			return err
		}
		delete(refusals, account)
		if refusals == nil {
			refusals = Refusals{}
		}
		if refusal != nil {
			refusals[account] = *refusal
		}
		return putValue(tx, refusalsKey, refusals)
	})
}
