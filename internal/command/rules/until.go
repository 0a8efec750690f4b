package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/spider"
)

// An until ends the paging of a list: at a page whose rows are all older than an age, or
// without a field at one that has nothing new. Either way, a pinned old row ends nothing.
type until struct {
	olderThan time.Duration
	field     string
}

// An untilUse is where the config has an until.
type untilUse struct {
	value strict.Value
	*until
}

// compileUntil returns nil if the value is not set.
func (r *Rules) compileUntil(value strict.Value) *until {
	if !value.Exists() {
		return nil
	}
	u := &until{}
	if value.IsTable() {
		u.olderThan = value.Table().Require("older_than").Duration(0, time.Second)
		u.field = value.Table().Require("field").Text("")
	} else {
		value.Choice("", "seen")
	}
	r.untils = append(r.untils, untilUse{value, u})
	return u
}

// CheckUntil notes each until that would lose items, or that names no field.
func (r *Rules) CheckUntil(isIncremental bool) {
	for _, use := range r.untils {
		if !isIncremental {
			use.value.Errorf(`it needs mode = "incremental", since a full refresh would call the items of the other pages removed`)
		}
		if names := r.FieldNames(); use.field != "" && !slices.Contains(names, use.field) {
			use.value.Errorf("%q is not a field or a carried field; %s", use.field, strict.Suggest(use.field, names))
		}
	}
}

func requestKey(task *spider.Task) string { return task.Page + " " + task.URL + " " + task.Body }

// mark notes a link that pages on under u, which may be nil.
func (u *until) mark(p *pageParser, link *spider.Task) {
	switch {
	case u == nil:
	case u.field == "":
		link.UntilSeen = true
	default:
		if p.agedLinks == nil {
			p.agedLinks = map[string]*until{}
		}
		p.agedLinks[requestKey(link)] = u
	}
}

// endAtOldRows takes out the links that page on, if the page has only old rows.
func (p *pageParser) endAtOldRows() {
	if len(p.agedLinks) == 0 {
		return
	}
	p.result.Transient = true
	var rows []spider.Fields
	for _, item := range p.result.Items {
		rows = append(rows, item.Fields)
	}
	for i, link := range p.result.Tasks {
		if link.Partial != nil {
			rows = append(rows, link.Partial.Fields)
		}
		if p.agedLinks[requestKey(&p.result.Tasks[i])] == nil {
			rows = append(rows, link.Fields)
		}
	}
	p.result.Tasks = slices.DeleteFunc(p.result.Tasks, func(link spider.Task) bool {
		u := p.agedLinks[requestKey(&link)]
		return u != nil && u.areAllOld(p, rows)
	})
}

// areAllOld is false if no row has a time, since to stop then could lose items.
func (u *until) areAllOld(p *pageParser, rows []spider.Fields) (hasOld bool) {
	now := p.opened.In(p.zone)
	for _, row := range rows {
		at, _, err := values.Time(row.Text(u.field), now)
		if err != nil {
			continue
		}
		// A row with only a date may be from the end of that day.
		if at.Hour()+at.Minute()+at.Second() == 0 {
			at = at.AddDate(0, 0, 1)
		}
		if at.After(now.Add(-u.olderThan)) {
			return false
		}
		hasOld = true
	}
	if !hasOld && len(rows) > 0 {
		p.note("until", Empty, func() string { return fmt.Sprintf("no row has a time in %q, so the paging goes on", u.field) })
	}
	return hasOld
}
