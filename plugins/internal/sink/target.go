package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"
)

// StateName is the table or collection in which a sink keeps each State.
const StateName = "_recrawl_sinks"

// A Target is a table or a collection, as one spider writes to it. It serves one call of
// the plugin. An error is the target's trouble: what is wrong with one row is its Rejection.
type Target interface {
	// LoadState returns what SaveState was last given. If the target may keep no state,
	// LoadState returns "" and SaveState does nothing.
	LoadState(ctx context.Context) (string, error)
	SaveState(ctx context.Context, state string) error

	// Adopt gives the spider the rows whose _spider is a former name of it, removed ones too.
	Adopt(ctx context.Context, former string) error

	// Fingerprint changes when someone adds or deletes live rows of the spider, or changes the columns.
	Fingerprint(ctx context.Context) (string, error)

	// Prepare makes room for the rows, and sets the KeyHash of each.
	Prepare(ctx context.Context, rows []*Row) error

	// Upsert writes prepared rows whose keys differ. Of the fields, it clears those that a row
	// lacks. It corrects the KeyHash of a row whose key it stores in another spelling.
	Upsert(ctx context.Context, rows []*Row, fields []string) error

	// LiveRows yields the rows that Settings.Live describes.
	LiveRows(ctx context.Context) iter.Seq2[StoredRow, error]

	// Update sets values in the spider's live rows that have one of the keys, and counts
	// those rows. All the keys name the same columns.
	Update(ctx context.Context, keys [][]Column, values []Column) (int64, error)
}

// A StoredRow is a row that a target has.
type StoredRow struct {
	KeyHash uint64
	// Key finds this row in an Update. Its values may be of the target's own types.
	Key []Column
}

// A state is what a sink remembers about one spider's rows in one target. It is stored as JSON.
type state struct {
	// Fields lists all that the spider has written. Any other column is the user's.
	Fields []string `json:"fields"`
	// Mirrored is the last publication that was written in full. It is zero once anything is written after it.
	Mirrored time.Time `json:"mirrored,omitzero"`
	// Fingerprint describes the target and the settings as that publication left them.
	Fingerprint string `json:"fingerprint,omitempty"`
}

func loadState(ctx context.Context, target Target) (saved state, err error) {
	text, err := target.LoadState(ctx)
	if err != nil || text == "" {
		return state{}, err
	}
	if err := json.Unmarshal([]byte(text), &saved); err != nil {
		return state{}, fmt.Errorf("this spider's entry in %s is damaged; delete it: %w", StateName, err)
	}
	return saved, nil
}

func saveState(ctx context.Context, target Target, saved state) error {
	text, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return target.SaveState(ctx, string(text))
}
