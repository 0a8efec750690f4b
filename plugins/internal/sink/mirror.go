package sink

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// A Mirror keeps each spider's live rows in a target equal to what the spider publishes.
type Mirror struct {
	Settings *Settings
	Zone     *time.Location
	// Open returns a spider's target. A rename changes neither the target nor the key of its state.
	Open func(ctx context.Context, stream extensions.Stream) (Target, error)
	// Explain names the server in an error.
	Explain func(error) error

	// writers holds a *writer for each spider.
	writers sync.Map
	// adopted has each stream whose rows have been given its spider's name since it last subscribed.
	adopted sync.Map
}

// Subscribe returns what a sink wants of a stream.
func (m *Mirror) Subscribe(ctx context.Context, stream extensions.Stream) extensions.Subscription {
	m.adopted.Delete(stream)
	// Zero is always a safe answer. If the target is in trouble, the next delivery says so.
	mirrored, _ := m.mirrored(ctx, stream)
	return extensions.Subscription{
		Kinds:      []extensions.Kind{extensions.ItemScraped, extensions.ItemRemoved},
		ItemFields: true, WhenDone: m.Settings.When != "live", Removed: true,
		Mirror: true, Mirrored: mirrored,
	}
}

// open returns a stream's target, in which no row has a former name of its spider any more.
func (m *Mirror) open(ctx context.Context, stream extensions.Stream) (Target, error) {
	target, err := m.Open(ctx, stream)
	_, adopted := m.adopted.Load(stream)
	if err != nil || adopted || !m.Settings.writes(Spider) {
		return target, err
	}
	for _, former := range stream.Formerly() {
		if err := target.Adopt(ctx, former); err != nil {
			return nil, err
		}
	}
	m.adopted.Store(stream, true)
	return target, nil
}

// mirrored returns the time of the publication that the target still has in full, or zero.
func (m *Mirror) mirrored(ctx context.Context, stream extensions.Stream) (time.Time, error) {
	target, err := m.open(ctx, stream)
	if err != nil {
		return time.Time{}, err
	}
	saved, err := loadState(ctx, target)
	if err != nil || saved.Mirrored.IsZero() {
		return time.Time{}, err
	}
	fingerprint, err := m.fingerprint(ctx, target)
	if err != nil || fingerprint != saved.Fingerprint {
		return time.Time{}, err
	}
	return saved.Mirrored, nil
}

func (m *Mirror) fingerprint(ctx context.Context, target Target) (string, error) {
	fingerprint, err := target.Fingerprint(ctx)
	chosen := slices.DeleteFunc(slices.Clone(Metadata), func(name string) bool { return !m.Settings.writes(name) })
	return fmt.Sprintf("%s; key %q; columns %s; %s", fingerprint, m.Settings.Key, chosen, m.Zone), err
}

// Receive writes a delivery. A bad item is rejected, so no error is a signal's fault.
func (m *Mirror) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	stored, _ := m.writers.LoadOrStore(delivery.Spider, &writer{mirror: m, fields: map[string]bool{}})
	w := stored.(*writer)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.receive(ctx, delivery); err != nil {
		w.publication = nil
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, m.Explain(err))
	}
	return nil
}
