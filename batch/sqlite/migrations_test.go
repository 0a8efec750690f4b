package sqlite

import (
	"testing"

	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAStoreOfFormat1IsMigratedOnceItIsNotInUse(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	older, err := sqlitefile.Open(t.Context(), Path(folder, "s"), migrations[:1])
	testenv.Check(t, err)
	var id string
	testenv.Check(t, older.QueryRowContext(t.Context(), "SELECT id FROM meta").Scan(&id))
	_, err = Open(t.Context(), folder, "s")
	testenv.Contains(t, err, "s.db", "an older recrawl", "stop that process")
	testenv.Check(t, older.Close())

	s, err := Open(t.Context(), folder, "s")
	testenv.Check(t, err)
	testenv.Equal(t, s.Stream().Store, id)
	testenv.Check(t, s.Close())
	_, err = sqlitefile.Open(t.Context(), Path(folder, "s"), migrations[:1])
	testenv.Contains(t, err, "upgrade recrawl")
}
