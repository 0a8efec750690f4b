//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/internal/testenv"
)

func (p *project) leader(workers []*process) (leader *process) {
	testenv.Await(p, "a leader", func() bool {
		for _, row := range p.rows("workers", "pid", "doing") {
			leads := func(w *process) bool { return strings.HasPrefix(row, fmt.Sprint(w.command.Process.Pid, " leads")) }
			if i := slices.IndexFunc(workers, leads); i >= 0 {
				leader = workers[i]
			}
		}
		return leader != nil
	})
	return leader
}

// freezeInTransaction stops workers by turns, until one is caught with a transaction open.
func freezeInTransaction(t *testing.T, admin *mongo.Database, workers []*process) *process {
	for turn := range 300 {
		worker := workers[turn%len(workers)]
		worker.signal(syscall.SIGSTOP)
		time.Sleep(150 * time.Millisecond)
		idle, err := admin.Aggregate(t.Context(), bson.A{
			bson.M{"$currentOp": bson.M{"allUsers": true, "idleSessions": true}},
			bson.M{"$match": bson.M{"type": "idleSession", "transaction.timeInactiveMicros": bson.M{"$gt": 140_000}}},
		})
		testenv.Check(t, err)
		if idle.Next(t.Context()) {
			return worker
		}
		worker.signal(syscall.SIGCONT)
		time.Sleep(time.Duration(turn%20) * time.Millisecond)
	}
	t.Fatal("no worker was caught in a transaction")
	return nil
}

func TestNoFaultInAFleetChangesTheOutcome(t *testing.T) {
	testenv.Long(t)
	const pages = 6000
	nodes, address := testenv.ReplicaSet(t, 3, "DATABASE")
	site := treeSite(t, pages)
	reference := newProject(t, site.URL, quietZone()+treeSpider)
	reference.run(0, "run s")
	admin := func(t *testing.T) *mongo.Database {
		return testenv.OpenMongo(t, strings.Replace(address, "DATABASE", "admin", 1))
	}

	for i, fault := range []struct {
		name   string
		strike func(*project, []*process) (afterwards func())
	}{
		{"the leader is killed", func(p *project, workers []*process) func() {
			p.leader(workers).kill()
			return nil
		}},
		{"a worker is killed inside a transaction", func(p *project, workers []*process) func() {
			freezeInTransaction(p.T, admin(p.T), workers).kill()
			return nil
		}},
		{"the leader is frozen past its lease", func(p *project, workers []*process) func() {
			leader := p.leader(workers)
			leader.signal(syscall.SIGSTOP)
			return func() { leader.signal(syscall.SIGCONT) }
		}},
		{"a worker is frozen inside a transaction", func(p *project, workers []*process) func() {
			frozen := freezeInTransaction(p.T, admin(p.T), workers)
			return func() { frozen.signal(syscall.SIGCONT) }
		}},
		{"the primary is killed", func(p *project, _ []*process) func() {
			testenv.Primary(p, nodes).Kill()
			return nil
		}},
	} {
		t.Run(fault.name, func(t *testing.T) {
			uri := strings.Replace(address, "DATABASE", fmt.Sprint("fault", i), 1)
			p := newProject(t, site.URL, storeKey(uri)+"[spiders.s]\nrate = 400"+strings.TrimPrefix(treeSpider, "[spiders.s]"))
			workers := p.serves(3)
			opener := p.start("run s")
			testenv.Await(t, "the batch", func() bool { return len(p.rows("batches", "state")) == 1 })
			opener.signal(syscall.SIGTERM)
			opener.wait(130)
			awaitHits(site, workers[0], 300)
			movedAt := time.Now()
			afterwards := fault.strike(p, workers)
			if afterwards != nil {
				time.AfterFunc(20*time.Second, afterwards)
			}

			var stall time.Duration
			last := ""
			for !strings.HasPrefix(last, "done") {
				now := p.rows("batches", "state", "done")[0]
				stall = max(stall, time.Since(movedAt))
				if stall > 30*time.Second {
					t.Fatalf("the batch has stood at %q for %s", last, stall)
				}
				if now != last {
					last = now
					movedAt = time.Now()
				}
				time.Sleep(500 * time.Millisecond)
			}
			t.Logf("the longest stall was %s", stall.Round(time.Second))
			p.awaitRows("plugins", "lag", "0")
			testenv.Equal(t, p.outcome(), reference.outcome())
		})
	}
}

func TestADeadWorkersRulesHoldNobodyOut(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	_, uri := testenv.ReplicaSet(t, 1, "dead")
	config := storeKey(uri) + titles + "tasks.urls = ['SITE/p/1']\n"
	p := newProject(t, newTimedSite(t, 0, "").URL, config)
	worker := p.serves(1)[0]
	p.awaitRows("plugins", "state", "ok")
	worker.kill()
	p.write("config.toml", config+"per_host = 3")
	testenv.Contains(t, p.run(0, "run s"), "is done")
}

func TestAPageSlowerThanTheLeaseIsFetchedOnce(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	_, uri := testenv.ReplicaSet(t, 1, "slow")
	site := newTimedSite(t, 20*time.Second, "")
	p := newProject(t, site.URL, storeKey(uri)+titles+"tasks.urls = ['SITE/p/1']")
	p.serves(1)
	p.run(0, "run s")
	testenv.Equal(t, len(site.times), 1)
}
