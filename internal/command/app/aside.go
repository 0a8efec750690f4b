package app

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/command/config"
)

// A Cause is the kind of trouble for which a spider is set aside.
type Cause string

// The causes.
const (
	CauseConfig  Cause = "config"  // its own settings have a fault, or lack a secret
	CausePlugin  Cause = "plugin"  // a plugin that it needs cannot start
	CauseBrowser Cause = "browser" // it renders pages, and Chromium is missing
	CauseStore   Cause = "store"   // its store cannot be read or written
	CauseFleet   Cause = "fleet"   // another worker has other rules for it
)

// A SetAside is a spider that `serve` cannot run for now.
type SetAside struct {
	Spider string `json:"spider"`
	Cause  Cause  `json:"cause"`
	// Detail is the error, with secrets masked. It may have several lines.
	Detail string    `json:"detail"`
	Since  time.Time `json:"since"`
}

// A causedError keeps a job from being made.
type causedError struct {
	error
	cause Cause
}

func (e causedError) Unwrap() error { return e.error }

// CauseOf tells what kind of trouble an error from preparing or serving a spider is.
func CauseOf(err error) Cause {
	if caused, ok := errors.AsType[causedError](err); ok {
		return caused.cause
	}
	switch {
	case errors.As(err, new(*config.Error)):
		return CauseConfig
	case errors.As(err, new(*store.MismatchError)):
		return CauseFleet
	default:
		return CauseStore
	}
}

// A ConfigEdit is a change of the config's files that `serve` has not taken. The zero value is none.
type ConfigEdit struct {
	Since time.Time `json:"since,omitzero"`
	// Refusal says what is wrong with the new config, or is empty if a reload would take it.
	Refusal string `json:"refusal,omitempty"`
}

// A ServeState is the trouble that only a running `serve` knows of.
type ServeState struct {
	SetAside []SetAside `json:"set_aside"`
	Edit     ConfigEdit `json:"edit"`
}

// An asideList holds the ServeState of this process.
type asideList struct {
	mu        sync.Mutex
	spiders   map[string]SetAside
	edit      ConfigEdit
	isServing bool
	changed   wake.Signal
}

// SetAside lists by name the spiders that this process has set aside. Only `serve` does
// that: another process calls ReadServeState.
func (a *App) SetAside() []SetAside {
	a.aside.mu.Lock()
	defer a.aside.mu.Unlock()
	return sortedByName(slices.Collect(maps.Values(a.aside.spiders)))
}

// ServeState returns the state of this process if it serves, and else that of those which do on this machine.
func (a *App) ServeState() (ServeState, error) {
	a.aside.mu.Lock()
	isServing := a.aside.isServing
	edit := a.aside.edit
	a.aside.mu.Unlock()
	if !isServing {
		return ReadServeState(a.Config.Data)
	}
	return ServeState{SetAside: a.SetAside(), Edit: edit}, nil
}

// NoteEdit records whether the config's files differ from what is served, and why they are refused, if they are.
func (a *App) NoteEdit(differs bool, refusal error) {
	a.aside.mu.Lock()
	defer a.aside.mu.Unlock()
	var edit ConfigEdit
	if differs {
		edit.Since = cmp.Or(a.aside.edit.Since, time.Now())
	}
	if refusal != nil {
		edit.Refusal = a.Config.Secrets.Mask(refusal.Error())
	}
	a.aside.edit = edit
	a.aside.changed.Wake()
}

func sortedByName(list []SetAside) []SetAside {
	slices.SortStableFunc(list, func(a, b SetAside) int { return strings.Compare(a.Spider, b.Spider) })
	return list
}

// noteTrouble sets a spider aside, or takes it back if err is nil. It logs only what is new.
func (a *App) noteTrouble(name string, err error) {
	a.aside.mu.Lock()
	defer a.aside.mu.Unlock()
	old, wasAside := a.aside.spiders[name]
	if err == nil {
		if wasAside {
			delete(a.aside.spiders, name)
			a.aside.changed.Wake()
			a.Log.Info().Str("spider", name).Msg("the spider is no longer set aside")
		}
		return
	}
	entry := SetAside{Spider: name, Cause: CauseOf(err), Detail: a.Config.Secrets.Mask(err.Error()), Since: time.Now()}
	if wasAside {
		entry.Since = old.Since
	}
	if entry == old {
		return
	}
	a.aside.spiders[name] = entry
	a.aside.changed.Wake()
	// Other errors may be worded anew at each try. A config's are new only after an edit.
	if entry.Cause == old.Cause && entry.Cause != CauseConfig {
		return
	}
	message := "the spider is set aside, and comes back once this is mended"
	if entry.Cause == CauseFleet {
		message = "the spider is set aside, waiting for the other workers to take the same config"
	}
	a.Log.Error().Str("spider", name).Str("cause", string(entry.Cause)).Err(err).Msg(message)
}
