package rules

import (
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/spider"
)

// A first request without the page parameter may be page 0 or page 1. A probe is the
// request for page 1 that finds out. Its State holds the first page's digest, probeMark,
// and the hash of each of that page's items.
const probeMark = "?"

// needsProbe reports whether a first page may be page 0. It is not if its request has
// the parameter, or if it links to page 2 and not to page 1.
func (pager *paginator) needsProbe(page *spider.Response) bool {
	if !pager.probes || pager.isIn(&page.Task) {
		return false
	}
	linksTo := func(number string) bool {
		return len(page.Re(`[?&;]`+regexp.QuoteMeta(pager.param)+"="+number+`\b`)) > 0
	}
	return linksTo("1") || !linksTo("2")
}

// isIn reports whether a request has a value for the parameter, so that start makes no difference.
func (pager *paginator) isIn(task *spider.Task) bool {
	fromZero := *task
	fromOne := *task
	err := errors.Join(pager.startingAt(0).advance(&fromZero), pager.startingAt(1).advance(&fromOne))
	return err != nil || requestText(&fromZero) == requestText(&fromOne)
}

// itemHashes returns the hashes of the page's items, whole and partial.
func (p *pageParser) itemHashes() (hashes []string) {
	for _, item := range p.result.Items {
		hashes = append(hashes, p.itemHash(item))
	}
	for _, task := range p.result.Tasks {
		if task.Partial != nil {
			hashes = append(hashes, p.itemHash(*task.Partial))
		}
	}
	return hashes
}

// itemHash leaves out what digest does, and also times that may be relative to now.
// Its prefix keeps it from equalling a page's digest.
func (p *pageParser) itemHash(item spider.Item) string {
	var sum uint64
	for _, f := range p.rule.fields {
		mayBeRelative := f.kind == "time" && p.result.Transient
		if f.identifiesPage() && !mayBeRelative {
			sum = xxh3.HashStringSeed(item.Fields.Get(f.name).Raw, sum)
		}
	}
	return "#" + strconv.FormatUint(sum, 36)
}

// dropRepeatedItems takes the first page's items out of a probe that mostly repeats them.
// Such a probe is the first page again, with a new entry or another advertisement.
func (p *pageParser) dropRepeatedItems(first []string) {
	hashes := p.itemHashes()
	total := len(hashes)
	fresh := slices.DeleteFunc(hashes, func(hash string) bool { return slices.Contains(first, hash) })
	if 2*len(fresh) >= total {
		return
	}
	repeats := func(item spider.Item) bool { return slices.Contains(first, p.itemHash(item)) }
	p.result.Items = slices.DeleteFunc(p.result.Items, repeats)
	p.result.Tasks = slices.DeleteFunc(p.result.Tasks, func(task spider.Task) bool { return task.Partial != nil && repeats(*task.Partial) })
}
