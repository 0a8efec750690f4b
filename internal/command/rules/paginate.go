package rules

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A paginator is the `paginate` of a rule. It counts a request's parameter up
// until the list ends.
//
// The State of each task that it makes holds the digest of the first page and,
// from the third page on, that of the page before, with a space between them.
// For that of a probe, see probeMark.
type paginator struct {
	until *until
	param string
	start int // the value that a request without the parameter stands for
	step  int
	// probes says that the config leaves open whether pages count from 0 or from 1. A first
	// request without the parameter is then followed by a probe, which asks for page 1.
	probes bool
}

func (r *Rules) compilePaginate(value strict.Value) *paginator {
	if !value.Exists() {
		return nil
	}
	t := value.Table()
	pager := &paginator{param: t.Require("param").Text(""), step: t.Get("step").Int(1, 1, math.MaxInt32), start: 1}
	if pager.step > 1 {
		pager.start = 0 // it counts rows, not pages
	}
	pager.until = r.compileUntil(t.Get("until"))
	pager.probes = pager.step == 1 && !t.Get("start").Exists()
	pager.start = t.Get("start").Int(pager.start, 0, math.MaxInt32)
	return pager
}

// next adds the following page. A page that is empty, or repeats the one before
// it or the first, ends the list and gives nothing.
func (pager *paginator) next(p *pageParser) error {
	digest, empty := p.digest()
	if empty {
		if err := p.checkListExists(); err != nil {
			return err
		}
	}
	var earlier []string
	if state := p.page.Task.State; !isTrail(state) {
		earlier = strings.Fields(state)
	}
	if empty && len(earlier) > 0 {
		if err := p.checkForOutage(); err != nil {
			return err
		}
	}
	if slices.Contains(earlier, probeMark) && (empty || digest == earlier[0]) {
		// The site counts from 1, so the second page is still to come.
		p.result = spider.Result{}
		return pager.addNext(p, earlier[0], pager.start)
	}
	if empty && len(earlier) == 0 {
		return nil // an empty first page keeps its notes, which say why
	}
	if empty || slices.Contains(earlier, digest) {
		p.result = spider.Result{}
		if isSecondPage := len(earlier) == 1; isSecondPage && !empty {
			p.note("paginate", "no second page", func() string {
				return fmt.Sprintf("it repeats the first; if there are more, is param = %q right?", pager.param)
			})
		}
		return nil
	}

	if slices.Contains(earlier, probeMark) {
		p.dropRepeatedItems(earlier)
	}
	switch {
	case len(earlier) > 0:
		return pager.addNext(p, earlier[0]+" "+digest, pager.start)
	case pager.needsProbe(p.page):
		return pager.addNext(p, digest+" "+probeMark+" "+strings.Join(p.itemHashes(), " "), 0)
	default:
		return pager.addNext(p, digest, pager.start)
	}
}

// addNext adds the task of the next page. Start stands for a parameter that the request lacks.
func (pager *paginator) addNext(p *pageParser, state string, start int) error {
	from := p.page.Task
	task := spider.Task{
		URL: from.URL, Method: from.Method, Body: from.Body, Header: from.Header, Page: from.Page,
		Fields: from.Fields, Priority: from.Priority, State: state,
	}
	if err := pager.startingAt(start).advance(&task); err != nil {
		return fmt.Errorf("paginate: %w", err)
	}
	p.result.Tasks = append(p.result.Tasks, task)
	return nil
}

func (pager *paginator) startingAt(start int) *paginator {
	return &paginator{param: pager.param, step: pager.step, start: start}
}

// checkListExists keeps an API's error, sent with status 200, from passing for the
// end of the list. A rule with expect has made its own check.
func (p *pageParser) checkListExists() error {
	each := p.rule.each
	if each == nil || p.rule.expect != nil {
		return nil
	}
	isJSONP := each.readsJSONOnly && p.page.Root().HoldsLiteral()
	if !p.page.IsJSON() && !isJSONP {
		return nil
	}
	if _, hasList := each.first(p, p.page.Root(), p.lookup()); hasList {
		return nil
	}
	return fmt.Errorf("%w: there is no list at %s in %s; if that is how this API ends, set expect to what a good answer has",
		spider.ErrRetry, each.text, excerpt(p.page.Text()))
}

// identifiesPage is false for the fields that may differ between two copies of one list:
// those from templates, from = "page" or with compare = false.
func (f *field) identifiesPage() bool { return f.compare && !f.query.isTemplate() && !f.query.fromPage }

// digest hashes the page's links and values, and reports whether it has none.
func (p *pageParser) digest() (digest string, empty bool) {
	result := &p.result
	hash := xxh3.New()
	empty = len(result.Tasks) == 0
	addItem := func(item *spider.Item) {
		for _, f := range p.rule.fields {
			value := item.Fields.Get(f.name)
			if !f.identifiesPage() || spider.Blank(value) {
				continue
			}
			_, _ = hash.WriteString(value.Raw)
			// Without each, even an empty page gives an item, made of bools and defaults.
			needsNoMatch := f.kind == "bool" || f.fallback == spider.RawJSON(value.Raw)
			if p.rule.each != nil || !needsNoMatch {
				empty = false
			}
		}
	}
	for i := range result.Items {
		addItem(&result.Items[i])
	}
	for _, task := range result.Tasks {
		if s, submits := p.submissions[requestText(&task)]; submits {
			_, _ = hash.WriteString(s.key + s.label + s.row)
		} else {
			_, _ = hash.WriteString(task.URL + task.Body)
		}
		if task.Partial != nil {
			addItem(task.Partial)
		}
	}
	return strconv.FormatUint(hash.Sum64(), 36), empty
}

// advance counts the parameter up where the request has it. One that it lacks
// goes into the body if there is one.
func (pager *paginator) advance(task *spider.Task) (err error) {
	path, query, _ := strings.Cut(task.URL, "?")
	switch {
	case task.Body == "" || indexOfParam(strings.Split(query, "&"), pager.param) >= 0:
		query, err = pager.advanceForm(query)
		task.URL = path + "?" + query
	case strings.HasPrefix(task.Header["Content-Type"], formType):
		task.Body, err = pager.advanceForm(task.Body)
	case gjson.Valid(task.Body):
		task.Body, err = pager.advanceJSON(task.Body)
	default:
		err = errors.New("the request's body is neither a URL-encoded form nor JSON; follow the link or button of the next page")
	}
	return err
}

// advanceJSON keeps the parameter a string if it is one.
func (pager *paginator) advanceJSON(body string) (string, error) {
	current := gjson.Get(body, pager.param)
	next, err := pager.after(spider.TextOf(current))
	if err != nil {
		return "", err
	}
	if current.Type == gjson.String {
		next = strconv.Quote(next)
	}
	return sjson.SetRaw(body, pager.param, next)
}

func indexOfParam(pairs []string, param string) int {
	return slices.IndexFunc(pairs, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		unescaped, _ := url.QueryUnescape(name)
		return unescaped == param
	})
}

// advanceForm leaves the other pairs byte for byte.
func (pager *paginator) advanceForm(form string) (string, error) {
	pairs := strings.FieldsFunc(form, func(r rune) bool { return r == '&' })
	at := indexOfParam(pairs, pager.param)
	if at < 0 {
		at = len(pairs)
		pairs = append(pairs, url.QueryEscape(pager.param))
	}
	name, current, _ := strings.Cut(pairs[at], "=")
	next, err := pager.after(current)
	pairs[at] = name + "=" + next
	return strings.Join(pairs, "&"), err
}

// after returns the value that follows current, which is "" if the request has none.
func (pager *paginator) after(current string) (string, error) {
	if current == "" {
		return strconv.Itoa(pager.start + pager.step), nil
	}
	number, err := strconv.Atoi(current)
	if err != nil {
		return "", fmt.Errorf("%s is %q, not a whole number", pager.param, current)
	}
	return strconv.Itoa(number + pager.step), nil
}
