package values

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// A rule reads one part of a time. Its pattern matches the classes of tokens, which token.go lists.
type rule struct {
	starts    string // the classes that a match can start with
	pattern   *regexp.Regexp
	notBefore string // the classes that may not follow a match
	read      func(*reading, match) error
}

func newRule(starts, pattern, notBefore string, read func(*reading, match) error) rule {
	return rule{starts, regexp.MustCompile("^(?:" + pattern + ")"), notBefore, read}
}

// errNoMatch is how a rule declines tokens that fit its pattern, so that the next is tried.
var errNoMatch = errors.New("the rule does not apply")

// grammar lists the rules in the order in which they are tried.
var grammar = []rule{
	newRule("Y", `(Y)[-/.]([nM])[-/.](n)`, "", (*reading).readYearMonthDay),           // 2027-01-02
	newRule("Y", `(Y),?(M)\.?(n)o?`, ":", (*reading).readYearMonthDay),                // 2027 Jan 2
	newRule("Ync", `(?:([Ync])y)?([nc])m([nc])d`, "", (*reading).readYearMonthDay),    // 2027年1月2日
	newRule("Y", `(Y)y(n)m(n)`, ":H", (*reading).readYearMonthDay),                    // 2027年1月2
	newRule("n", `(n)[-/.](n)[-/.](Y)`, "", (*reading).readYearLast),                  // 13/02/2027
	newRule("nr", `([nr])o?[-./f]?(M)[-.,/]*(Y)`, "", (*reading).readDayMonthYear),    // 2nd of January, 2027
	newRule("n", `(n)[-./]?(M)[-./]?(n)`, ":.pHOUk", (*reading).readDayMonthYear),     // 02-Jan-27
	newRule("nr", `([nr])o?[-./f]?(M)()`, "", (*reading).readDayMonthYear),            // 2 Jan
	newRule("M", `(M)[-./]?([nr])o?(?:[-,./]?(Y))?`, "", (*reading).readMonthDayYear), // Jan 2, 2027
	newRule("F", `(F)([nc])d`, "", (*reading).readDayOfNamedMonth),                    // 上个月5号
	newRule("E", `E`, "", (*reading).readNamedYear),                                   // 去年
	newRule("D", `D`, "", (*reading).readNamedDay),                                    // yesterday
	newRule("LKW", `([LK])?(W)(K)?`, "", (*reading).readWeekday),                      // 上周三

	// in 2 hours, 1天3小时前, an hour and a half ago
	newRule("inNYcah", `(i)?((?:(?:n\.n|[nNYc]h?|ah?|ha?)[UymdHIS],?)+h?)(B)?`, "", (*reading).readShift),
	newRule("J", `J`, "", (*reading).readJustNow),

	newRule("nc", `(?:([nc])(?::(n))?)(O)`, "", (*reading).readNamedHour),                // 12 noon
	newRule("O", `()()(O)`, "", (*reading).readNamedHour),                                // midnight
	newRule("Tn", `(T)?(n):(n)(?::(n)(?:[.,]([nNY]))?)?[HI]?`, "", (*reading).readClock), // T15:04:05.6
	newRule("nc", `()([nc])H(?:([nchq])I?(?:([nc])S)?)?()`, "", (*reading).readClock),    // 3点20分, 10h11
	newRule("nc", `()([nc])(?:\.(n))?()()`, "", (*reading).readBareClock),                // 3pm, 10.04am
	newRule("hqnc", `([hqnc])t([nc])`, "", (*reading).readMinutesPast),                   // half past 3
	newRule("Pp", `P|p\.?`, "", (*reading).readPeriod),                                   // 下午, p.m.

	newRule("Z+-", `(Z)?([-+])([nNY])(?::(n))?`, "M/", (*reading).readOffset), // GMT+08:00
	newRule("Z", `Z`, "", (*reading).readZone),                                // 北京时间
	newRule("Y", `Y`, "k", (*reading).readLateYear),
	newRule("nNY", `[nNY](?:[.,][nNY])*(?:U?(k))?`, "", (*reading).readCount), // 1,234 views
}

// A reading collects the parts of the time that a text shows. A part that is not there is nil.
type reading struct {
	now     time.Time
	tokens  []token
	classes string // the class of each token
	at      int    // the index of the token to read next
	// partEnd and clockEnd are the indexes after the last part and the clock, or -1.
	partEnd, clockEnd int

	date                *date
	dateIsRelative      bool
	namedDay, namedYear *token
	weekday, whichWeek  *token
	shift               *shift
	clock               *clock
	period              period
	zone                *time.Location
	hasOffset           bool
}

func newReading(text string, now time.Time) *reading {
	tokens := tokenize(text)
	classes := make([]byte, len(tokens))
	for i, t := range tokens {
		classes[i] = t.class
	}
	return &reading{now: now, tokens: tokens, classes: string(classes), partEnd: -1, clockEnd: -1}
}

// readAll accounts for every token: a rule reads it, or it cannot change the time.
func (r *reading) readAll() error {
	var unread error
	passedOver := false
	for r.at < len(r.tokens) {
		err := r.readPart()
		if errors.Is(err, errNoMatch) {
			if unread == nil {
				unread = r.checkUnread()
			}
			passedOver = true
			r.at++
		} else if err != nil {
			return err
		}
	}
	switch {
	case r.date != nil || r.namedDay != nil || r.shift != nil || r.weekday != nil:
		return unread
	case r.clock == nil || passedOver: // an unknown word may name the day
		return errNoDate
	case r.period == noPeriod:
		return errBareClock
	default:
		return nil
	}
}

// readPart applies the first rule that fits the next tokens.
func (r *reading) readPart() error {
	for _, rule := range grammar {
		if strings.IndexByte(rule.starts, r.classes[r.at]) < 0 {
			continue
		}
		m := match{tokens: r.tokens[r.at:], bounds: rule.pattern.FindStringSubmatchIndex(r.classes[r.at:])}
		if m.bounds == nil || r.isAt(r.at+m.length(), rule.notBefore) {
			continue
		}
		err := rule.read(r, m)
		if errors.Is(err, errNoMatch) {
			continue
		}
		r.at += m.length()
		r.partEnd = r.at
		return err
	}
	return errNoMatch
}

// isAt reports whether there is a token at an index, and it is of one of the classes.
func (r *reading) isAt(index int, classes string) bool {
	return index >= 0 && index < len(r.classes) && strings.IndexByte(classes, r.classes[index]) >= 0
}

func (r *reading) followsPart() bool  { return r.at == r.partEnd }
func (r *reading) followsClock() bool { return r.at == r.clockEnd }

// readBareClock reads an hour without a colon, which needs a period beside it.
func (r *reading) readBareClock(m match) error {
	next := r.at + m.length()
	afterPeriod := r.period != noPeriod && r.followsPart() && next == len(r.tokens)
	if !afterPeriod && !r.isAt(next, "pP") {
		return errNoMatch
	}
	return r.readClock(m)
}

// readZone takes an abbreviation for a zone only after a part of the time, since WEST and PT are also words.
func (r *reading) readZone(m match) error {
	name := m.text(0)
	if r.clock == nil && !r.followsPart() && leading(name, isCapital) == name && !r.isAt(r.at+1, "nYM") {
		return errNoMatch
	}
	return r.readZoneName(name)
}

// readCount passes over a number that is labelled as a count of views or the like.
func (r *reading) readCount(m match) error {
	isLabelled := r.isAt(r.at-1, "k") || (r.isAt(r.at-1, ":") && r.isAt(r.at-2, "k"))
	if !isLabelled && !m.has(1) {
		return errNoMatch
	}
	return nil
}

// A match holds the tokens that a rule's pattern and its groups matched.
type match struct {
	tokens []token
	bounds []int
}

func (m match) length() int    { return m.bounds[1] }
func (m match) has(n int) bool { return m.bounds[2*n] < m.bounds[2*n+1] }

func (m match) group(n int) []token { return m.tokens[m.bounds[2*n]:m.bounds[2*n+1]] }

// first returns the first token of a group, or nil if it is empty.
func (m match) first(n int) *token {
	if !m.has(n) {
		return nil
	}
	return &m.group(n)[0]
}

// value returns the value of a group's first token, or 0.
func (m match) value(n int) int {
	if !m.has(n) {
		return 0
	}
	return m.first(n).value
}

// text returns the text of a group's first token, or "".
func (m match) text(n int) string {
	if !m.has(n) {
		return ""
	}
	return m.first(n).text
}
