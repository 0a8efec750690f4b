package problem

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
)

const (
	// restTime is how old a file's last change must be for the next to be sure to get another time.
	restTime = 2 * time.Second
	// idleLife is for how long an idle spider on MongoDB is not read again, unless it announces a change.
	idleLife = 10 * time.Minute
	// readersAtOnce is how many stores are read side by side.
	readersAtOnce = 4
	// databaseTimeout is how long a database may take before it counts as down.
	databaseTimeout = 5 * time.Second
)

// A Finder finds problems again and again, and reads only the stores that may have changed. It is safe for concurrent use.
type Finder struct {
	// App returns the current App, which changes when `serve` takes back a mended spider.
	App func() *app.App

	mu        sync.Mutex
	snapshots map[string]*Snapshot
	changedAt map[string]time.Time // "" stands for all spiders
	verdicts  map[string]verdicts
	// firstSeen gives a start to the problems that have none of their own.
	firstSeen map[string]time.Time
}

// NewFinder returns a Finder that has read nothing.
func NewFinder(current func() *app.App) *Finder {
	return &Finder{
		App: current, snapshots: map[string]*Snapshot{}, changedAt: map[string]time.Time{},
		verdicts: map[string]verdicts{}, firstSeen: map[string]time.Time{},
	}
}

// Forget has some spiders read again.
func (f *Finder) Forget(changes store.Changes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range changes.Spiders {
		f.changedAt[name] = time.Now()
	}
	if changes.All {
		f.changedAt[""] = time.Now()
	}
}

// Snapshot returns what a spider's store says now.
func (f *Finder) Snapshot(ctx context.Context, c *config.Spider) (*Snapshot, error) {
	a := f.App()
	f.mu.Lock()
	old := f.snapshots[c.Name]
	changedAt := latest(f.changedAt[c.Name], f.changedAt[""])
	f.mu.Unlock()
	var file os.FileInfo
	holds := old != nil && old.Config == c && old.readAt.After(changedAt)
	if mongodb.IsURI(a.Config.Store) {
		holds = holds && old.isIdle()
	} else {
		file = statAtRest(sqlite.Path(a.Config.Store, c.Name))
		holds = holds && isSameFile(file, old.file)
	}
	if holds {
		return old, nil
	}
	s, err := readSnapshot(ctx, a, c, old)
	if err != nil {
		return nil, err
	}
	s.file = file
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshots[c.Name] = s
	return s, nil
}

// isIdle reports whether nothing but an announced change can have made the snapshot wrong.
func (s *Snapshot) isIdle() bool {
	slot := s.NextSlot(s.Calendar.Last)
	isDue := !slot.IsZero() && slot.Before(time.Now())
	isStarting := s.Config.Job.Schedule != nil && !s.IsServed
	isBehind := slices.ContainsFunc(s.Subscriptions, func(sub app.Subscription) bool { return sub.Lag > 0 || sub.Error != "" })
	isRunning := s.Newest != nil && s.Newest.State == batch.Running
	return !isDue && !isStarting && !isBehind && !isRunning && time.Since(s.readAt) < idleLife
}

// statAtRest returns nil unless a database's file holds all of it, with no log beside it, and has not just changed.
func statAtRest(path string) os.FileInfo {
	if _, err := os.Stat(path + "-wal"); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) < restTime {
		return nil
	}
	return info
}

func isSameFile(a, b os.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// A Survey is one look at some spiders.
type Survey struct {
	// Snapshots are those of the spiders that could be read, in config order.
	Snapshots []*Snapshot
	SetAside  []app.SetAside
	// Problems has each spider's own, the gravest first. See Join.
	Problems []Problem
}

// Find looks at the spiders for which isWanted is true. Problems that concern all spiders are
// always listed. It fails only if ctx ends.
func (f *Finder) Find(ctx context.Context, isWanted func(Member) bool) (*Survey, error) {
	a := f.App()
	now := time.Now()
	members := map[string]Member{}
	for _, member := range Members(a.Config) {
		if isWanted(member) {
			members[member.Name] = member
		}
	}
	survey := &Survey{}
	served, err := a.ServeState()
	if err != nil {
		survey.Problems = append(survey.Problems, databaseProblem("The state of serve", err))
	}
	survey.addSetAside(a.Config, served, members)
	if err := f.readAll(ctx, survey, members); err != nil {
		survey.Problems = append(survey.Problems, databaseProblem("The store", err))
	}
	survey.Problems = append(survey.Problems, configProblems(a.Config, served.Edit)...)
	for _, aside := range survey.SetAside {
		survey.Problems = append(survey.Problems, setAsideProblem(aside))
	}
	judge := newJudge(a.Config, survey.Snapshots, now)
	for _, s := range survey.Snapshots {
		survey.Problems = append(survey.Problems, judge.problemsOf(s)...)
	}
	ofSources, err := f.sourceProblems(ctx, survey.Snapshots)
	survey.Problems = append(survey.Problems, ofSources...)
	if err != nil {
		survey.Problems = append(survey.Problems, databaseProblem("The stats", err))
	}
	f.complete(survey.Problems, members, now)
	return survey, ctx.Err()
}

func (s *Survey) addSetAside(c *config.Config, served app.ServeState, members map[string]Member) {
	s.SetAside = []app.SetAside{}
	for _, aside := range served.SetAside {
		if _, isMember := members[aside.Spider]; isMember {
			s.setAside(aside)
		}
	}
	for _, faulty := range c.Faulty {
		if _, isMember := members[faulty.Name]; isMember {
			s.setAside(app.SetAside{Spider: faulty.Name, Cause: app.CauseConfig, Detail: (&config.Error{Problems: faulty.Problems}).Error()})
		}
	}
}

func (s *Survey) setAside(aside app.SetAside) {
	if !slices.ContainsFunc(s.SetAside, func(known app.SetAside) bool { return known.Spider == aside.Spider }) {
		s.SetAside = append(s.SetAside, aside)
	}
}

// readAll sets aside a spider whose store cannot be read. It fails if that is so for all, as when MongoDB is down.
func (f *Finder) readAll(ctx context.Context, survey *Survey, members map[string]Member) error {
	a := f.App()
	if err := ping(ctx, a); err != nil {
		return err
	}
	snapshots := make([]*Snapshot, len(a.Config.Spiders))
	failures := make([]error, len(snapshots))
	var readers errgroup.Group
	readers.SetLimit(readersAtOnce)
	for i, c := range a.Config.Spiders {
		if _, isMember := members[c.Name]; isMember {
			readers.Go(func() error {
				snapshots[i], failures[i] = f.Snapshot(ctx, c)
				return nil
			})
		}
	}
	_ = readers.Wait() // None of them fails.
	for i, c := range a.Config.Spiders {
		if failures[i] != nil {
			survey.setAside(app.SetAside{Spider: c.Name, Cause: app.CauseStore, Detail: a.Config.Secrets.Mask(failures[i].Error())})
		} else if snapshots[i] != nil {
			survey.Snapshots = append(survey.Snapshots, snapshots[i])
		}
	}
	return nil
}

func ping(ctx context.Context, a *app.App) error {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	cluster, err := a.Cluster(ctx)
	if err != nil || cluster == nil {
		return err
	}
	return cluster.Ping(ctx)
}

// complete gives each problem its owner and a start, masks its secrets, and sorts the list.
func (f *Finder) complete(all []Problem, members map[string]Member, now time.Time) {
	const forgetAfter = 5 * time.Minute
	c := f.App().Config
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range all {
		p := &all[i]
		p.Owner = members[p.Spider].Owner
		p.Detail = c.Secrets.Mask(p.Detail)
		p.Subject = c.Secrets.Mask(p.Subject)
		if p.Since.IsZero() {
			first := fmt.Sprintln(p.Kind, p.Spider, p.Subject)
			last := first + "last"
			if now.Sub(f.firstSeen[last]) > forgetAfter {
				f.firstSeen[first] = now
			}
			f.firstSeen[last] = now
			p.Since = f.firstSeen[first]
		}
		p.Since = p.Since.In(c.Zone).Truncate(time.Second)
	}
	sortByGravity(all)
}
