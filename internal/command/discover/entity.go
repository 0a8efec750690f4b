package discover

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/spider"
)

// An entity is the thing that a page's JSON-LD says it is about.
type entity struct {
	value gjson.Result
	// path leads to it from the top of its script, and ends with a dot unless it is empty.
	path string
	// kind is its schema.org type.
	kind string
	// others counts the page's further entities of that type.
	others int
}

const jsonLD = "script[type='application/ld+json']"

// entityKinds are the types that a page can be about, the most telling first.
var entityKinds = []*lazyregexp.Regexp{
	lazyregexp.New(`(?i)^(Product(Group|Model)?|IndividualProduct|Vehicle|Car)$`),
	lazyregexp.New(`^(JobPosting|Recipe|Book|Movie|Course|\w*Event|SoftwareApplication|RealEstateListing|Hotel|Restaurant)$`),
	lazyregexp.New(`Article$|Posting$|^Report$`),
}

func (p *page) findEntity() *entity {
	var all []*entity
	for _, script := range p.Page.CSS(jsonLD) {
		for _, literal := range script.Literals() {
			all = appendEntities(all, gjson.Parse(string(literal)), "")
		}
	}
	for _, kinds := range entityKinds {
		ofKind := slices.DeleteFunc(slices.Clone(all), func(e *entity) bool { return !kinds.MatchString(e.kind) })
		if len(ofKind) == 0 {
			continue
		}
		// A widget for reviews often adds a product of its own, which has no offer.
		main := ofKind[max(0, slices.IndexFunc(ofKind, func(e *entity) bool { return e.value.Get("offers").Exists() }))]
		names := map[string]bool{}
		for _, e := range ofKind {
			names[e.value.Get("name").String()+e.value.Get("headline").String()] = true
		}
		main.others = len(names) - 1
		return main
	}
	return nil
}

func kindOf(value gjson.Result) string {
	kind := value.Get(`\@type`)
	if kind.IsArray() {
		kind = kind.Get("0")
	}
	return kind.Str[strings.LastIndexByte(kind.Str, '/')+1:]
}

var plainKind = lazyregexp.New(`^\w+$`)

// appendEntities adds a value, and those that it holds as a graph or as its subject.
func appendEntities(all []*entity, value gjson.Result, path string) []*entity {
	const deepest = 200
	if len(path) > deepest {
		return all
	}
	if value.IsArray() {
		for i, element := range value.Array() {
			step := strconv.Itoa(i)
			kind := element.Get(`\@type`).Str
			if byKind := fmt.Sprintf(`#(\@type=="%s")`, kind); plainKind.MatchString(kind) && value.Get(byKind).Raw == element.Raw {
				step = byKind
			}
			all = appendEntities(all, element, path+step+".")
		}
		return all
	}
	if !value.IsObject() {
		return all
	}
	all = append(all, &entity{value: value, path: path, kind: kindOf(value)})
	for _, key := range []string{`\@graph`, "mainEntity", "itemOffered"} {
		all = appendEntities(all, value.Get(key), path+key+".")
	}
	return all
}

// stated returns the first of some paths at which the entity has a value. A path may run through lists,
// of which it takes the first element.
func (p *page) stated(paths ...string) (facts []fact) {
	if p.entity == nil {
		return nil
	}
	for _, path := range paths {
		value := p.entity.value
		var steps []string
		for step := range strings.SplitSeq(path, ".") {
			value = value.Get(step)
			steps = append(steps, step)
			if value.IsArray() {
				value = value.Get("0")
				steps = append(steps, "0")
			}
		}
		if value.Type != gjson.JSON && !spider.Blank(value) {
			field := learn.Field{CSS: jsonLD, JSON: p.entity.path + strings.Join(steps, ".")}
			facts = append(facts, fact{text: strings.TrimSpace(spider.TextOf(value)), field: field})
		}
	}
	return facts
}

// otherItems matches the names of the parts of a page that show other things than its own.
var otherItems = lazyregexp.New(`(?i)related|recommend|similar|up-?sell|cross-?sell|also|recently|accessor|suggest|bundle`)

// marked returns the values of a microdata property.
func (p *page) marked(property string) (facts []fact) {
	selector := "[itemprop='" + property + "']"
	for _, match := range p.Page.CSS(selector) {
		element := match.Element()
		if isWithin(element, 12, otherItems) || (property == "price" && p.IsStruck(element)) {
			continue
		}
		own := fact{text: match.Text(), field: learn.Field{CSS: selector}}
		for _, name := range []string{"content", "datetime", "src", "href"} {
			if value := attr(element, name); value != "" && (name != "href" || own.text == "") {
				own = fact{text: value, field: learn.Field{CSS: selector + "::attr(" + name + ")"}}
				break
			}
		}
		if own.text != "" {
			facts = append(facts, own)
		}
	}
	return facts
}

// tagged returns the values of some meta tags.
func (p *page) tagged(names ...string) (facts []fact) {
	for _, name := range names {
		if text := p.meta(name); text != "" {
			facts = append(facts, fact{text: text, field: learn.Field{CSS: metaSelector(name)}})
		}
	}
	return facts
}

// labelled returns the values that stand with some labels.
func (p *page) labelled(labels []string) (facts []fact) {
	text := strings.ToLower(strings.Join(strings.Fields(p.Page.CSS("body").Text()), ""))
	for _, label := range labels {
		if !strings.Contains(text, strings.ToLower(strings.ReplaceAll(label, " ", ""))) {
			continue
		}
		if value := p.read(learn.Field{Label: label}); value != "" {
			facts = append(facts, fact{text: value, field: learn.Field{Label: label}})
		}
	}
	return facts
}
