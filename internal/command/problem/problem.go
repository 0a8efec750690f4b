// Package problem turns the stores, the stats, the plugins and the config into one list of what
// is wrong now. `status`, the dashboard, the metrics and the alerts all show that list.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// A Kind is the name of a problem.
type Kind string

// The kinds.
const (
	Database      Kind = "database"
	SetAside      Kind = "set_aside"
	ConfigRefused Kind = "config_refused"
	Stalled       Kind = "stalled"
	Held          Kind = "held"
	Stopped       Kind = "stopped"
	Plugin        Kind = "plugin"
	Account       Kind = "account"
	Overdue       Kind = "overdue"
	Failing       Kind = "failing"
	Empty         Kind = "empty"
	Low           Kind = "low"
	Oversized     Kind = "oversized"
	GivenUp       Kind = "given_up"
	SlotMissed    Kind = "slot_missed"
	Overrun       Kind = "overrun"
	ConfigChanged Kind = "config_changed"
)

// Kinds lists them all, the gravest first.
var Kinds = []Kind{
	Database, SetAside, ConfigRefused, Stalled, Held, Stopped, Plugin, Account, Overdue, Failing, Empty, Low, Oversized, GivenUp,
	SlotMissed, Overrun, ConfigChanged,
}

// A Problem lasts for as long as it is true.
type Problem struct {
	// Spider is empty if the problem is no spider's own, or is that of several.
	Spider string    `json:"spider"`
	Source string    `json:"source"`
	Owner  string    `json:"owner"`
	Kind   Kind      `json:"problem"`
	Since  time.Time `json:"since"`
	// Detail says what has happened, and NextStep what would help.
	Detail   string `json:"detail"`
	NextStep string `json:"next_step"`

	// Batch is the one that it is about, or 0.
	Batch int `json:"batch,omitempty"`
	// Action is the command that would help, such as "repair", if there is one.
	Action string `json:"-"`
	// Subject is set if other spiders may have the very same problem. It names what they share, such as a plugin.
	Subject string `json:"-"`
	// Spiders lists those that share it, if they are several.
	Spiders []string `json:"spiders,omitempty"`
	// IsLocal says that it is this machine's, and that others of a fleet do not see it.
	IsLocal bool `json:"-"`
}

// Join makes one of the problems that several spiders share.
func Join(all []Problem) []Problem {
	type shared struct {
		kind    Kind
		subject string
	}
	joined := []Problem{}
	places := map[shared]int{}
	for _, p := range all {
		at, isKnown := places[shared{p.Kind, p.Subject}]
		if !isKnown || p.Subject == "" {
			places[shared{p.Kind, p.Subject}] = len(joined)
			joined = append(joined, p)
			continue
		}
		first := &joined[at]
		if first.Spiders == nil {
			first.Spiders = []string{first.Spider}
		}
		first.Spiders = append(first.Spiders, p.Spider)
		first.Spider = ""
		first.Batch = 0
		if first.Owner != p.Owner {
			first.Owner = ""
		}
		if p.Since.Before(first.Since) {
			first.Since = p.Since
		}
	}
	for i, p := range joined {
		if p.Spiders != nil {
			joined[i].Detail += " This affects " + listNames(p.Spiders) + "."
		}
	}
	return joined
}

func listNames(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%d spiders, such as %s", len(names), strings.Join(names[:shown], ", "))
}

func sortByGravity(all []Problem) {
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(slices.Index(Kinds, a.Kind)-slices.Index(Kinds, b.Kind), cmp.Compare(a.Spider, b.Spider))
	})
}

// A Scope chooses spiders. The zero value has all.
type Scope struct{ Spider, Owner, Tag string }

// A Member is a spider of the config, which may have a fault.
type Member struct {
	Name, Owner string
	Tags        []string
}

// Members lists all of a config's spiders.
func Members(c *config.Config) (all []Member) {
	for _, s := range c.Spiders {
		all = append(all, Member{s.Name, s.Owner, s.Tags})
	}
	for _, s := range c.Faulty {
		all = append(all, Member{s.Name, s.Owner, s.Tags})
	}
	return all
}

// Has reports whether a spider is in the scope.
func (s Scope) Has(m Member) bool {
	return cmp.Or(s.Spider, m.Name) == m.Name && cmp.Or(s.Owner, m.Owner) == m.Owner && (s.Tag == "" || slices.Contains(m.Tags, s.Tag))
}

// Spiders returns the names of those in the scope.
func (s Scope) Spiders(c *config.Config) map[string]bool {
	names := map[string]bool{}
	for _, member := range Members(c) {
		if s.Has(member) {
			names[member.Name] = true
		}
	}
	return names
}

// Choices lists the owners and the tags that a config has.
func Choices(c *config.Config) (owners, tags []string) {
	for _, member := range Members(c) {
		if member.Owner != "" {
			owners = append(owners, member.Owner)
		}
		tags = append(tags, member.Tags...)
	}
	slices.Sort(owners)
	slices.Sort(tags)
	return slices.Compact(owners), slices.Compact(tags)
}

// Check refuses a name that the config lacks, since that would pass for "no problems".
func (s Scope) Check(c *config.Config) error {
	owners, tags := Choices(c)
	switch {
	case s.Owner != "" && !slices.Contains(owners, s.Owner):
		return fmt.Errorf("no spider has the owner %q; %s", s.Owner, strict.Suggest(s.Owner, owners))
	case s.Tag != "" && !slices.Contains(tags, s.Tag):
		return fmt.Errorf("no spider has the tag %q; %s", s.Tag, strict.Suggest(s.Tag, tags))
	case s.Spider != "" && len(Scope{Spider: s.Spider}.Spiders(c)) == 0:
		_, err := c.Spider(s.Spider)
		return err
	default:
		return nil
	}
}
