package extract

import (
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// HasLost reports whether a result lacks something that the same page gave under earlier rules:
// its items, its links, or the value of a field that is still asked for. Earlier may be nil.
func HasLost(result spider.Result, earlier *state.CachedPage) bool {
	if result.Empty || earlier == nil {
		return result.Empty
	}
	before := earlier.Result()
	if len(before.Tasks) > 0 && len(result.Tasks) == 0 && len(result.Notes) > 0 {
		return true
	}
	was := firstItem(before)
	now := firstItem(result)
	if was == nil || was.Drop != "" {
		return false
	}
	if now == nil || now.Drop != "" {
		return true
	}
	for name, value := range now.Fields.All() {
		if spider.Blank(value) && !spider.Blank(was.Fields.Get(name)) {
			return true
		}
	}
	return false
}

// firstItem may be a partial one, or nil.
func firstItem(result spider.Result) *spider.Item {
	if len(result.Items) > 0 {
		return &result.Items[0]
	}
	for i := range result.Tasks {
		if partial := result.Tasks[i].Partial; partial != nil {
			return partial
		}
	}
	return nil
}
