package sqlitefile_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A copy of an open file with its log is what a kill would leave. Whatever checkpoints
// have run, the log must be taken for the file's own.
func TestAFilesOwnLogIsAlwaysReplayed(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	path := newFile(t, 1)
	db, err := sqlitefile.Open(ctx, path, migrations()[:1])
	testenv.Check(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	checkpoints := []string{"PASSIVE", "RESTART", "TRUNCATE"}
	for sum := 1; sum <= 40; sum++ {
		const increment = "UPDATE numbers SET n = n + 1, padding = zeroblob(?) WHERE rowid = ?"
		arguments := []any{random.IntN(20_000), 1 + random.IntN(1000)}
		if random.IntN(4) == 0 {
			_, err = db.ExecContext(ctx, increment, arguments...) // This write has no stamp, like another program's.
			testenv.Check(t, err)
		} else {
			tx, err := db.BeginTx(ctx, nil)
			testenv.Check(t, err)
			_, err = tx.ExecContext(ctx, increment, arguments...)
			testenv.Check(t, err)
			testenv.Check(t, tx.Commit())
		}
		if random.IntN(3) == 0 {
			_, err = db.ExecContext(ctx, "PRAGMA wal_checkpoint("+checkpoints[random.IntN(len(checkpoints))]+")")
			testenv.Check(t, err)
		}
		killed := t.TempDir()
		testenv.Check(t, os.CopyFS(killed, os.DirFS(filepath.Dir(path))))
		testenv.Equal(t, query(t, filepath.Join(killed, "test.db"), 1, "SELECT sum(n) FROM numbers"), strconv.Itoa(sum))
	}
	testenv.Check(t, db.Close())
}
