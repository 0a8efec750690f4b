package rules

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/spider"
)

// A form's view state or token may differ on every fetch, so that its requests never
// repeat and the queue cannot tell that a page has been read. Where a rule submits forms
// to itself, each task therefore has a trail of the pages that led to it.

// A trail is the State of such a task, as JSON.
type trail struct {
	// Pages holds the digests of the pages that led here.
	Pages []string `json:"pages"`
	// Offered holds the keys of the submissions that those pages made, and Key that of this task.
	Offered []string `json:"offered"`
	Key     string   `json:"key"`
	// Number is the last page number that was asked for, and Numbered says that this task asked for it.
	Number   int  `json:"number"`
	Numbered bool `json:"numbered"`
}

// maxTrail bounds the pages of a trail. It keeps the first and the latest.
const maxTrail = 200

func isTrail(state string) bool { return strings.HasPrefix(state, "{") }

// A submission describes the request of a form in ways that are the same on every fetch.
type submission struct {
	key    string // a hash of the request without its tokens
	label  string // what its link or button says, with a postback's argument
	row    string // the text of the row that it stands in
	number int    // the page number that it asks for, or 0
}

const tokenName = `(?:viewstate|eventvalidation|previouspage|token|csrf|xsrf|nonce)\w*`

var (
	// tokens matches the view states and tokens of a query or a form, and the boundary of a multipart one.
	tokens    = regexp.MustCompile(`(?i)` + tokenName + `(?:=[^&]*|"\r\n\r\n[^\r]*)|----recrawl\w+`)
	nextLabel = regexp.MustCompile(`(?i)^\W*(?:next|more)(?: page)?\W*$|Page\$Next$|^(?:>|›|下一?页|后一?页)$`)
	jumpLabel = regexp.MustCompile(`(?i)^\W*(?:first|last|prev|previous)(?: page)?\W*$|Page\$(?:First|Last|Prev)$|^(?:[<‹«]+|[首尾末]页|[上前]一?页)$`)
	// farLabel matches what leads to the last page or to the next block of numbers, unless it is the only way on.
	farLabel = regexp.MustCompile(`^(?:>>|>\||»|…|\.\.\.)$`)
)

func requestText(task *spider.Task) string { return task.URL + "&" + task.Body }

// addSubmission records that a task submits a form by way of a match.
func (p *pageParser) addSubmission(task *spider.Task, match spider.Node) {
	element := match.Owner()
	s := submission{key: strconv.FormatUint(xxh3.HashString(tokens.ReplaceAllString(requestText(task), "")), 36)}
	s.row = element.XPath("ancestor-or-self::*[self::tr or self::li][1]").Text()
	switch element.Tag() {
	case "form":
	case "input":
		s.label = element.Attr("value")
	default:
		s.label = element.Text()
	}
	if postback, _ := postbackOf(match); strings.HasPrefix(postback.Argument, "Page$") {
		s.label = postback.Argument
	}
	s.number, _ = strconv.Atoi(strings.Trim(strings.TrimPrefix(s.label, "Page$"), "[]")) // any other label gives 0
	if p.submissions == nil {
		p.submissions = map[string]submission{}
	}
	p.submissions[requestText(task)] = s
}

// isPagerTask reports whether a task submits a form to the rule that is being applied.
func (p *pageParser) isPagerTask(task spider.Task) bool {
	_, submits := p.submissions[requestText(&task)]
	return submits && task.Page == p.rule.name && task.Partial == nil
}

// pageByForm keeps those of the rule's submissions to itself that lead on. A page that
// repeats one on its trail gives nothing.
func (p *pageParser) pageByForm() error {
	state := p.page.Task.State
	if len(p.submissions) == 0 && !isTrail(state) {
		return nil
	}
	var from trail
	if isTrail(state) {
		if err := json.Unmarshal([]byte(state), &from); err != nil {
			return err
		}
	}
	pager := slices.DeleteFunc(slices.Clone(p.result.Tasks), func(task spider.Task) bool { return !p.isPagerTask(task) })
	p.result.Tasks = slices.DeleteFunc(p.result.Tasks, p.isPagerTask)
	digest, empty := p.digest()
	if empty {
		digest = strconv.FormatUint(xxh3.HashString(p.page.CSS("body").Text()), 36)
	}
	repeats := slices.Contains(from.Pages, digest)
	if repeats {
		p.result = spider.Result{}
	}

	next := trail{Pages: append(from.Pages, digest), Offered: slices.Clone(from.Offered)}
	if len(next.Pages) > maxTrail {
		next.Pages = slices.Delete(next.Pages, 1, 2)
	}
	step, others := p.sortPager(pager, from)
	// The first page may link to its own number, so one numbered repeat does not end the list.
	mayGoOn := from.Numbered && len(from.Pages) == 1
	if repeats {
		others = nil
	}
	for i := range others {
		next.Offered = append(next.Offered, p.submissions[requestText(&others[i])].key)
	}
	next.Offered = slices.Compact(slices.Sorted(slices.Values(next.Offered)))
	for _, task := range others {
		p.addPagerTask(task, next, 0)
	}
	if step != nil && (!repeats || mayGoOn) {
		p.addPagerTask(*step, next, from.Number)
	}
	return nil
}

// sortPager returns the one step to the next page, if the labels show it. The others
// are the submissions of unknown meaning that are new, or that led to this page too.
func (p *pageParser) sortPager(pager []spider.Task, from trail) (step *spider.Task, others []spider.Task) {
	var numbered, next, far *spider.Task
	lowest := 0
	for i := range pager {
		task := &pager[i]
		switch s := p.submissions[requestText(task)]; {
		case s.number > 0:
			if s.number > from.Number && (numbered == nil || s.number < lowest) {
				numbered = task
				lowest = s.number
			}
		case nextLabel.MatchString(s.label):
			next = task
		case farLabel.MatchString(s.label):
			far = task
		case jumpLabel.MatchString(s.label) && len(pager) > 1:
		case s.key == from.Key || !slices.Contains(from.Offered, s.key):
			others = append(others, *task)
		}
	}
	// Numbers may leave a gap, as in "1 2 3 … 40", where Next never does.
	for _, candidate := range []*spider.Task{next, numbered, far} {
		if candidate != nil {
			return candidate, others
		}
	}
	return nil, others
}

// addPagerTask adds a task with its trail. Number is that of the page that it is on, if known.
func (p *pageParser) addPagerTask(task spider.Task, next trail, number int) {
	s := p.submissions[requestText(&task)]
	next.Key = s.key
	next.Number = max(number, s.number)
	next.Numbered = s.number > 0
	task.State = string(spider.AppendJSON(nil, next))
	p.result.Tasks = append(p.result.Tasks, task)
}
