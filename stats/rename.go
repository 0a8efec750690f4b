package stats

import (
	"context"
	"slices"

	"github.com/recrawl/recrawl/extensions"
)

// adopt gives a stream the documents that it has under its spider's former names. It leaves
// those of other stores alone, since they may belong to another deployment.
func (c *Collector) adopt(ctx context.Context, stream extensions.Stream) error {
	for _, former := range stream.Formerly() {
		for _, store := range []string{stream.Store + lostSuffix, stream.Store} {
			if err := c.Database.Rename(ctx, extensions.Stream{Store: store, Spider: former}, stream.Spider); err != nil {
				return err
			}
		}
	}
	return nil
}

// WithRenames returns a database to read, in which the documents that are still under a
// spider's former name show under its new one. FormerNames is keyed by the new name.
func WithRenames(database Database, formerNames map[string]string) Database {
	if len(formerNames) == 0 {
		return database
	}
	r := &renaming{Database: database, formerNames: formerNames, newNames: map[string]string{}}
	for name, former := range formerNames {
		r.newNames[former] = name
	}
	return r
}

type renaming struct {
	Database
	formerNames, newNames map[string]string
}

func (r *renaming) rename(key *BatchKey) {
	if name, renamed := r.newNames[key.Spider]; renamed {
		key.Spider = name
	}
}

func (r *renaming) Days(ctx context.Context, filter Filter, visit func(*Day)) error {
	visitRenamed := func(day *Day) {
		r.rename(&day.BatchKey)
		visit(day)
	}
	err := r.Database.Days(ctx, filter, visitRenamed)
	former, renamed := r.formerNames[filter.Spider]
	if err != nil || !renamed {
		return err
	}
	filter.Spider = former
	return r.Database.Days(ctx, filter, visitRenamed)
}

func (r *renaming) Batches(ctx context.Context, ranges []BatchRange) ([]*Batch, error) {
	all := slices.Clone(ranges)
	for _, numbers := range ranges {
		if former, renamed := r.formerNames[numbers.Spider]; renamed {
			numbers.Spider = former
			all = append(all, numbers)
		}
	}
	batches, err := r.Database.Batches(ctx, all)
	for _, batch := range batches {
		r.rename(&batch.BatchKey)
	}
	return batches, err
}

func (r *renaming) DaysOf(ctx context.Context, batches []BatchKey) ([]*Day, error) {
	all := slices.Clone(batches)
	for _, key := range batches {
		if former, renamed := r.formerNames[key.Spider]; renamed {
			key.Spider = former
			all = append(all, key)
		}
	}
	days, err := r.Database.DaysOf(ctx, all)
	for _, day := range days {
		r.rename(&day.BatchKey)
	}
	return days, err
}
