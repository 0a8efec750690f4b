package problem

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
)

// These are the problems of the config, the plugins and the databases.

// notableLag is how many signals a plugin must be behind. It is always a little behind during a crawl.
const notableLag = 100_000

// sentence makes one sentence of an error, which may have many lines.
func sentence(text string) string {
	const longest = 600
	lines := strings.Split(strings.TrimSpace(text), "\n")
	// A traceback ends with what matters.
	if len(lines) > 3 {
		lines = []string{lines[0], lines[len(lines)-1]}
	}
	text = strings.Join(strings.Fields(strings.Join(lines, "; ")), " ")
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	return strings.TrimSuffix(text, ".") + "."
}

func databaseProblem(what string, err error) Problem {
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the database did not answer within %s", databaseTimeout)
	}
	return Problem{
		Kind: Database, Subject: what, IsLocal: true, Detail: what + " cannot be read: " + sentence(err.Error()),
		NextStep: "Check the database. Batches wait for it, and lose nothing.",
	}
}

func configProblems(c *config.Config, edit app.ConfigEdit) (all []Problem) {
	for _, fault := range c.OtherProblems() {
		all = append(all, Problem{Kind: ConfigRefused, Subject: fault, IsLocal: true, Detail: sentence(fault), NextStep: "recrawl check"})
	}
	switch {
	case edit.Refusal != "":
		all = append(all, Problem{
			Kind: ConfigRefused, Since: edit.Since, IsLocal: true, NextStep: "recrawl check",
			Detail: "The config has changed and is bad, so serve goes on with the old one: " + sentence(edit.Refusal),
		})
	case !edit.Since.IsZero():
		all = append(all, Problem{
			Kind: ConfigChanged, Since: edit.Since, IsLocal: true, Action: "reload",
			Detail: "The config has changed, and serve still runs the old one.", NextStep: "Reload it in the dashboard, or send serve a SIGHUP.",
		})
	}
	return all
}

func setAsideProblem(aside app.SetAside) Problem {
	p := Problem{
		Kind: SetAside, Spider: aside.Spider, Since: aside.Since, IsLocal: true, NextStep: "recrawl check",
		Detail: fmt.Sprintf("Set aside (%s): %s", aside.Cause, sentence(aside.Detail)),
	}
	switch aside.Cause {
	case app.CausePlugin, app.CauseBrowser, app.CauseConfig:
		p.Subject = aside.Detail
	case app.CauseFleet:
		p.NextStep = "recrawl workers"
	case app.CauseStore:
		p.NextStep = "recrawl check " + aside.Spider
	}
	return p
}

func pluginProblems(subscriptions []app.Subscription) (all []Problem) {
	for _, sub := range subscriptions {
		p := Problem{Kind: Plugin, Subject: sub.Subscriber, NextStep: "recrawl plugins"}
		switch {
		case sub.Stuck != "":
			p.Detail = fmt.Sprintf("The plugin %s is stuck: %s", sub.Subscriber, sentence(sub.Error))
			p.NextStep = "Mend it, or pass the signal with: recrawl plugins skip " + sub.Subscriber
		case sub.Error != "":
			p.Detail = fmt.Sprintf("The plugin %s fails, and its signals wait: %s", sub.Subscriber, sentence(sub.Error))
		case sub.Rejected > 0:
			first, _, _ := strings.Cut(sub.Rejections, "\n")
			p.Subject = sub.Subscriber + " " + sub.Spider
			p.Detail = fmt.Sprintf("%s by the plugin %s: %s", sub.RejectedCount(), sub.Subscriber, sentence(first))
		case sub.Lag >= notableLag:
			p.Detail = fmt.Sprintf("The plugin %s is behind by %s signals.", sub.Subscriber, humanize.Comma(sub.Lag))
		default:
			continue
		}
		all = append(all, p)
	}
	return all
}
