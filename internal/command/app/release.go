package app

import (
	"context"
	"slices"

	"github.com/recrawl/recrawl/internal/command/pluginhost"
)

// CloseStore closes a spider's store, if it is open. Nothing may be using it. The next call
// that needs it opens it again.
func (a *App) CloseStore(name string) error {
	store, wasOpen := a.stores.take(name)
	if !wasOpen {
		return nil
	}
	return store.Close()
}

// ClosePlugin stops a plugin, if it is running. Nothing may be using it.
func (a *App) ClosePlugin(ctx context.Context, name string) error {
	if project, wasOpen := a.projects.take(name); wasOpen {
		return project.Close()
	}
	plugin, wasRunning := a.plugins.take(name)
	if !wasRunning {
		return nil
	}
	a.mu.Lock()
	a.started = slices.DeleteFunc(a.started, func(other *pluginhost.Plugin) bool { return other == plugin })
	a.mu.Unlock()
	return plugin.Close(context.WithoutCancel(ctx))
}

// take returns the key's value and forgets it, so that the next get opens another.
func (o *opener[K, V]) take(key K) (value V, wasOpen bool) {
	entry := o.entry(key)
	entry.lock <- struct{}{}
	defer func() { <-entry.lock }()
	wasOpen = entry.isOpen
	entry.isOpen = false
	return entry.value, wasOpen
}
