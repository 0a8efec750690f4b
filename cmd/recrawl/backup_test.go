//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

const otherSpider = "[spiders.other]\ntasks.urls = ['SITE/p/1']\npages.p.fields = { id = 'p::attr(id)' }\n"

// crawledProject has one done batch of each of the spiders s and other.
func crawledProject(t *testing.T) (*project, *crawltest.Site) {
	site := treeSite(t, 300)
	dashboard := fmt.Sprintf("listen = '127.0.0.1:%s'\n", testenv.FreePort(t))
	p := newProject(t, site.URL, quietZone()+dashboard+treeSpider+otherSpider)
	p.run(0, "run s")
	p.run(0, "run other")
	return p, site
}

func (p *project) shell(script string) string {
	p.Helper()
	return p.startCommand("sh", "-ec", script).wait(0)
}

// files returns a checksum for each file under a folder.
func (p *project) files(folder string) map[string]string {
	sums := map[string]string{}
	testenv.Check(p, fs.WalkDir(os.DirFS(filepath.Join(p.dir, folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			sums[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(p.read(filepath.Join(folder, name)))))
		}
		return err
	}))
	return sums
}

// killInThirdBatch leaves commits in the log of s.
func (p *project) killInThirdBatch(site *crawltest.Site) {
	p.run(0, "run s")
	r := p.start("run s")
	awaitHits(site, r, 150)
	r.kill()
	p.shell("test -s data/spiders/s.db-wal")
}

func (p *project) checkIntact(file string) {
	p.Helper()
	db := testenv.OpenSQL(p, filepath.Join(p.dir, file))
	testenv.Equal(p, testenv.Column(p, db, "PRAGMA integrity_check"), []string{"ok"})
	testenv.Check(p, db.Close())
}

func TestABackupTakenInMidCrawlRunsOnToTheSameResult(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := treeSite(t, 1500)
	backedUp, cancel := context.WithCancel(t.Context())
	defer cancel()
	site.Handle("/p/1400", func(w http.ResponseWriter, _ *http.Request) {
		<-backedUp.Done() // This keeps the batch open.
		w.WriteHeader(http.StatusGone)
	})
	p := newProject(t, site.URL, quietZone()+treeSpider+otherSpider)
	p.run(0, "run other")
	p.write("config.toml", quietZone()+treeSpider)
	p.shell("mkdir -p data/plugins/mine data/python-1; cd data; touch python-1/x plugins/mine/a.lock; echo 7 > plugins/mine/n; chmod 600 spiders/other.db")
	testenv.OpenSQL(t, filepath.Join(p.dir, "data/plugins/mine/own.db"), "PRAGMA journal_mode = WAL", "CREATE TABLE t AS SELECT 5")
	r := p.start("run s")
	awaitHits(site, r, 300)
	testenv.Contains(t, p.run(0, "backup copies/one"), "Copied 2 spiders")
	cancel()
	r.wait(0)
	want := p.outcome()

	names := slices.Sorted(maps.Keys(p.files("copies")))
	testenv.Equal(t, names, []string{"one/plugins/mine/n", "one/plugins/mine/own.db", "one/spiders/other.db", "one/spiders/s.db", "one/stats.db"})
	testenv.Contains(t, p.shell("ls -l copies/one/spiders/other.db"), "-rw-------")
	own := testenv.OpenSQL(t, filepath.Join(p.dir, "copies/one/plugins/mine/own.db"))
	testenv.Equal(t, testenv.Column(t, own, "SELECT * FROM t"), []string{"5"})

	p.shell("rm -r data; mv copies/one data")
	p.run(0, "run s")
	testenv.Equal(t, p.outcome(), want)
}

func TestABackupReplacesNothing(t *testing.T) {
	t.Parallel()
	p, _ := crawledProject(t)
	p.shell("mkdir -p empty/.unfinished-backup/store/spiders .new.unfinished-backup/store; ln -s data/spiders link")
	p.write("unfinished.toml", "store = 'empty'\n"+treeSpider)
	for _, command := range []string{"batches", "report", "run s"} {
		testenv.Contains(t, p.run(1, command+" -c unfinished.toml"), "not finished")
	}
	p.run(0, "backup empty")
	p.run(0, "backup new")
	p.shell("test ! -e .new.unfinished-backup; test ! -e empty/.unfinished-backup")
	first := p.files("new")
	testenv.Equal(t, p.files("empty"), first)

	for dir, reason := range map[string]string{
		"new": "not empty", ".": "not empty", "config.toml": "not a directory",
		"data": "outside", "data/a/b": "outside", "link/a": "outside",
	} {
		testenv.Contains(t, p.run(1, "backup "+dir), reason)
	}
	testenv.Equal(t, p.files("new"), first)

	p.write("config.toml", "store = 'mongodb://127.0.0.1:"+testenv.FreePort(t)+"/crawl'\n"+treeSpider)
	testenv.Contains(t, p.run(2, "backup more"), "mongodump")
}

func TestARestoreIsNotUndoneByTheOldLog(t *testing.T) {
	t.Parallel()
	p, site := crawledProject(t)
	p.run(0, "backup backup")
	p.shell("cp -r backup opened; cp -r data plain")
	p.write("opened.toml", "store = 'opened'\n"+treeSpider)
	want := p.rows("batches s -c opened.toml", "batch", "state", "items")
	p.killInThirdBatch(site)
	p.shell("cp -r data killed")

	for _, copied := range []string{"backup", "opened", "plain"} {
		for _, restore := range []string{"cp -r X/. data", "rm data/spiders/s.db; cp X/spiders/s.db data/spiders", "cp X/spiders/s.db .; mv s.db data/spiders"} {
			p.shell("rm -r data; cp -r killed data; " + strings.ReplaceAll(restore, "X", copied))
			testenv.Equal(t, p.rows("batches s", "batch", "state", "items"), want)
			p.checkIntact("data/spiders/s.db")
		}
	}
	p.run(0, "run s")

	// A killed store's own log is replayed.
	p.shell("cp -r killed/. data")
	testenv.Equal(t, p.rows("batches s", "state"), []string{"done", "done", "running"})
}

func TestAFileReplacedUnderServeIsLeftWhole(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, restore := range []string{"cp backup/spiders/s.db data/spiders", "cp plain/spiders/s.db data/spiders", "mv backup/spiders/s.db data/spiders"} {
		t.Run(restore, func(t *testing.T) {
			t.Parallel()
			p, site := crawledProject(t)
			p.run(0, "backup backup")
			p.shell("cp -r data plain")
			p.run(0, "run s") // Until the file has changed, its copy replaces nothing.
			// A sink that lags keeps the file open in serve. The site is no database, so this one does.
			listen, dashboard := newDashboard(t)
			dsn := strings.Replace(site.URL, "http", "postgres", 1) + "/items"
			p.write("serve.toml", quietZone()+listen+treeSpider+"\n[plugins.sink]\nuse = 'sql'\ntable = 'items'\ndsn = '"+dsn+"'")
			serving := p.start("serve -c serve.toml")
			serving.awaitLog("serving")
			ask(t, "POST", dashboard+"/api/spiders/s/run")
			serving.awaitLog("batch closed")
			testenv.Await(t, "the stats", func() bool { return strings.Contains(ask(t, "GET", dashboard+"/metrics"), `"stats",spider="s"} 0`) })

			p.shell(restore)
			if strings.HasPrefix(restore, "cp") {
				testenv.Contains(t, p.run(1, "batches s"), "was replaced")
			} else {
				serving.awaitLog("no longer set aside")
			}
			p.run(0, "batches other")
			serving.awaitLog("s.db")
			serving.signal(syscall.SIGTERM)
			serving.wait(0)
			testenv.Equal(t, p.rows("batches s", "state"), []string{"done"})
			p.checkIntact("data/spiders/s.db")
		})
	}
}

// runUnprivileged runs recrawl as a user for whom permissions count.
func (p *project) runUnprivileged(args string) (string, error) {
	command := exec.Command("./recrawl", strings.Fields(args)...)
	command.Dir = p.dir
	command.Env = append(os.Environ(), "TMPDIR="+filepath.Join(p.dir, "tmp"))
	if os.Getuid() == 0 {
		const nobody = 65534
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	return string(stdout) + stderr.String(), err
}

// checkReadOnly compares what the reading commands say of data with and without the right to write.
func (p *project) checkReadOnly() {
	p.Helper()
	commands := []string{"export s", "batches", "diff s --to 2", "failed s --batch 2", "report --from 2027-01-01"}
	p.shell("mkdir -p tmp; chmod 777 tmp; chmod a+rx ..; chmod -R a+rX .; ln -f " + programs + "/recrawl .")
	if os.Getuid() != 0 {
		p.shell("chmod -R a-w data")
	}
	before := p.files("data")
	var got []string
	for _, command := range commands {
		said, err := p.runUnprivileged(command)
		if err != nil {
			p.Errorf("%s: %v: %s", command, err, said)
		}
		got = append(got, said)
	}
	for _, command := range []string{"run s", "pause s"} {
		said, _ := p.runUnprivileged(command)
		testenv.Contains(p, said, "is read-only")
	}
	testenv.Equal(p, p.files("data"), before)
	testenv.Equal(p, len(p.files("tmp")), 0)

	p.shell("chmod -R u+w data")
	for i, command := range commands {
		testenv.Equal(p, got[i], p.run(0, command))
	}
}

func TestAReadOnlyCopyCanBeRead(t *testing.T) {
	t.Parallel()
	p, site := crawledProject(t)
	p.killInThirdBatch(site)
	p.shell("cp -r data killed; cp -r data unindexed; rm unindexed/spiders/*-shm")
	p.run(0, "backup backup")
	p.shell("cp -r data stopped; cp -r killed restored; cp -r backup/. restored")
	for _, copied := range []string{"backup", "stopped", "killed", "unindexed", "restored"} {
		t.Log(copied)
		p.shell("rm -r data; mv " + copied + " data")
		p.checkReadOnly()
	}
}

func TestAReadOnlyCopyInFormat1CanBeRead(t *testing.T) {
	t.Parallel()
	p := newProject(t, oldShop(t).URL, "")
	testenv.Check(t, os.CopyFS(p.dir, os.DirFS("testdata/format1")))
	p.write("config.toml", p.read("config.toml"))
	p.run(0, "backup backup")
	p.checkReadOnly()

	// A kill may leave a file whose tables are migrated and whose values are not.
	p.shell("rm -r data; mv backup data")
	db := testenv.OpenSQL(t, filepath.Join(p.dir, "data/spiders/s.db"), "PRAGMA user_version = 2")
	testenv.Check(t, db.Close())
	p.checkReadOnly()
}

func TestADamagedFileIsRefusedWithTheWayOut(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	p, site := crawledProject(t)
	p.shell("cp -r data stopped")
	p.killInThirdBatch(site)
	p.shell("cp -r data killed")
	const file = "data/spiders/s.db"
	for i, c := range []struct {
		store  string
		damage func(string) string
	}{
		{"stopped", func(string) string { return "" }},
		{"killed", func(string) string { return "" }},
		{"stopped", func(s string) string { return s[:len(s)-1] }},
		{"killed", func(s string) string { return s[:8192] }},
		{"stopped", func(s string) string { return "text" + s[4:] }},
		{"stopped", func(s string) string { return s[:5*4096] + strings.Repeat("x", len(s)-5*4096) }},
	} {
		p.shell("rm -r data; cp -r " + c.store + " data")
		testenv.Check(t, os.WriteFile(filepath.Join(p.dir, file), []byte(c.damage(p.read(file))), 0o600))
		said := p.run(1, "run s")
		testenv.Contains(t, said, "s.db is damaged", "from a backup", "move it away")
		testenv.Equal(t, strings.Contains(said, "lost nothing"), false)
		p.run(0, "export other")

		backup := fmt.Sprint("backup", i)
		testenv.Contains(t, p.run(1, "backup "+backup), "Copied 1 spider ", "s.db is damaged")
		testenv.Equal(t, slices.Sorted(maps.Keys(p.files(backup))), []string{"NOT-COPIED.txt", "spiders/other.db", "stats.db"})
	}
	p.shell("mv " + file + " .")
	p.run(0, "run s")
	testenv.Equal(t, p.rows("batches s", "state"), []string{"done"})
}

func TestAFileEmptiedInMidRunIsRefused(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := treeSite(t, 4000)
	p := newProject(t, site.URL, treeSpider)
	r := p.start("run s")
	awaitHits(site, r, 100)
	testenv.Check(t, os.Truncate(filepath.Join(p.dir, "data/spiders/s.db"), 0))
	said := r.wait(1)
	testenv.Contains(t, said, "s.db is damaged")
	testenv.Equal(t, strings.Contains(said, "lost nothing"), false)
	testenv.Contains(t, p.run(1, "run s"), "s.db is damaged")
}

func TestDamagedStatsAreFilledAgain(t *testing.T) {
	t.Parallel()
	p, _ := crawledProject(t)
	want := p.rows("report", "source", "items")
	p.write("data/stats.db", "")
	testenv.Contains(t, p.run(1, "report"), "stats.db is damaged", "delete the file")
	p.shell("rm data/stats.db")
	p.run(0, "plugins replay stats")
	testenv.Equal(t, p.rows("report", "source", "items"), want)
}
