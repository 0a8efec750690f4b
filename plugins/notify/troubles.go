package notify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// An alert is one thing to tell. Alerts with the same id are told once.
type alert struct {
	id string
	// to is the owner of the channels that get it.
	to string

	// Kind is a problem's, or "report", or "resolved" with the kind in Problem.
	Kind    string `json:"kind"`
	Problem string `json:"problem,omitempty"`
	Spider  string `json:"spider,omitempty"`
	Source  string `json:"source,omitempty"`
	Owner   string `json:"owner,omitempty"`
	Batch   int    `json:"batch,omitempty"`
	Text    string `json:"text"`
	File    *File  `json:"file,omitempty"`
}

// toldKey names the entry of the log that lists the troubles which have been told, and have not ended.
const toldKey = "troubles"

type told struct {
	// Troubles are by their keys, with the machine's name for the local ones.
	Troubles map[string]toldTrouble
	// SavedAt makes the ids of the next alerts new, and is the same for all who try to send them.
	SavedAt time.Time
}

type toldTrouble struct {
	Trouble
	Machine string
}

func (n *News) keyOf(t *Trouble) string {
	if t.IsLocal {
		return t.Key + " on " + n.Machine
	}
	return t.Key
}

// update takes in the news, and returns what has started and ended.
func (t *told) update(news *News) (started, ended []Trouble) {
	present := map[string]bool{}
	isSeen := map[string]bool{}
	for _, name := range news.Spiders {
		isSeen[name] = true
	}
	isHidden := map[string]bool{}
	for _, trouble := range news.Troubles {
		key := news.keyOf(&trouble)
		present[key] = true
		isHidden[trouble.Spider] = isHidden[trouble.Spider] || trouble.HidesOthers
		if old, isTold := t.Troubles[key]; !trouble.IsTentative && (!isTold || old.Occasion != trouble.Occasion) {
			t.Troubles[key] = toldTrouble{trouble, news.Machine}
			started = append(started, trouble)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.Troubles)) {
		old := t.Troubles[key]
		isKnown := (news.IsWhole || isSeen[old.Spider]) && !news.IsPartial && !isHidden[old.Spider]
		if old.IsLocal {
			isKnown = old.Machine == news.Machine && (news.IsWhole || isSeen[old.Spider])
		}
		if !present[key] && isKnown {
			delete(t.Troubles, key)
			ended = append(ended, old.Trouble)
		}
	}
	return started, ended
}

// tellChanges sends an alert for each trouble that has started or ended.
func (o *outbox) tellChanges(ctx context.Context, news *News) error {
	read := func() (state told, alerts []alert, err error) {
		state.Troubles = map[string]toldTrouble{}
		err = getJSON(ctx, o.log(), toldKey, &state)
		started, ended := state.update(news)
		return state, slices.Concat(o.alertsOf(started, false, state.SavedAt), o.alertsOf(ended, true, state.SavedAt)), err
	}
	// The entry is also saved now and then, since the log forgets old ones.
	state, alerts, err := read()
	if err != nil || (len(alerts) == 0 && (len(state.Troubles) == 0 || time.Since(state.SavedAt) < staleAfter)) {
		return err
	}
	unlock, err := o.log().lock(ctx, toldKey)
	if err != nil {
		return err
	}
	defer unlock()
	if state, alerts, err = read(); err != nil {
		return err
	}
	if err := o.send(ctx, alerts); err != nil {
		return err
	}
	state.SavedAt = time.Now()
	return putJSON(ctx, o.log(), toldKey, state)
}

// alertsOf makes one alert of the troubles that share a subject and go to the same channels.
func (o *outbox) alertsOf(troubles []Trouble, haveEnded bool, generation time.Time) (alerts []alert) {
	type group struct{ to, kind, subject string }
	var order []group
	groups := map[group][]Trouble{}
	for _, t := range troubles {
		own := group{o.recipientOf(t.Owner), t.Kind, t.Subject}
		if t.Subject == "" {
			own.subject = t.Key
		}
		if groups[own] == nil {
			order = append(order, own)
		}
		groups[own] = append(groups[own], t)
	}
	for _, own := range order {
		first := groups[own][0]
		a := alert{to: own.to, Kind: first.Kind, Spider: first.Spider, Source: first.Source, Owner: first.Owner, Batch: first.Batch}
		a.id = fmt.Sprintln(first.Key, first.Occasion, haveEnded, generation.UnixNano())
		who := first.Spider
		if others := len(groups[own]) - 1; others > 0 {
			who = fmt.Sprintf("%s and %d more", who, others)
			a.Spider = ""
			a.Batch = 0
		}
		a.Text = first.Text
		if haveEnded {
			was, _, _ := strings.Cut(first.Text, "\n")
			a.Kind = "resolved"
			a.Problem = first.Kind
			a.Text = "Resolved. It was: " + was
		}
		a.Text = "recrawl: " + strings.TrimPrefix(who+": ", ": ") + a.Text
		alerts = append(alerts, a)
	}
	return alerts
}
