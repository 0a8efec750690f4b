package source

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/linkheader"
	"github.com/recrawl/recrawl/spider"
)

// nextLink returns the target of the Link header's rel=next, or "".
func nextLink(header http.Header) string {
	return cmp.Or(linkheader.Targets(header.Values("Link"), "next")...)
}

// A member is a value of an answer that is not an object, outside its lists.
type member struct {
	path  string
	value gjson.Result
}

// maxMemberDepth is below any paging key, and bounds the work on a deeply nested answer.
const maxMemberDepth = 8

func membersOf(object gjson.Result, prefix string) (members []member) {
	if !object.IsObject() || strings.Count(prefix, ".") > maxMemberDepth {
		return nil
	}
	for name, value := range object.ForEach {
		if value.IsObject() {
			members = append(members, membersOf(value, prefix+name.Str+".")...)
		} else {
			members = append(members, member{prefix + name.Str, value})
		}
	}
	return members
}

func (m member) key() string { return pathKey(m.path) }

// pathKey makes next_page, nextPage and next-page the same path.
func pathKey(path string) string { return strings.ReplaceAll(columnKey(path), "_", "") }

// These match the pathKey of the members by which APIs tell of further pages.
var (
	nextName   = regexp.MustCompile(`next|more$|continu`)
	cursorName = regexp.MustCompile(`(?:^|\.)(?:end|page|paging|pagination)?(?:cursor|after|marker|bookmark|scrollid)$|pagetoken$`)
	totalName  = regexp.MustCompile(`(?:^|\.)(?:count|total(?:count|items|results|records|elements|entries|size)?)$`)
	pagesName  = regexp.MustCompile(`(?:^|\.)(?:totalpages|pagecount|lastpage)$`)
)

// signOfMistypedNext tells a wrong path from an API whose only page has no next one. It takes a first
// answer that lacks the path, and the count of rows so far. It returns what in the answer speaks of
// a further page or is spelled nearly as the path, or else "".
func signOfMistypedNext(page *apiPage, path string, rows int) string {
	if nextLink(page.Header) != "" {
		return "a Link header with rel=next, which is followed if next is not set"
	}
	members := membersOf(gjson.Parse(page.Text()), "")
	saysLast := slices.ContainsFunc(members, func(m member) bool { return m.value.Type == gjson.False && nextName.MatchString(m.key()) })
	parent := path[:max(0, strings.LastIndexByte(path, '.'))]
	hasParent := parent != "" && gjson.Get(page.Text(), parent).IsObject()
	for _, m := range members {
		// Some APIs give cursors on their last page too, below the place of the link to the next.
		isBelowParent := hasParent && strings.HasPrefix(m.path, parent+".") && strings.Count(m.path, ".") > strings.Count(path, ".")
		isCursor := cursorName.MatchString(m.key()) && !saysLast && !isBelowParent
		leadsOn := m.isSet() && (isCursor || nextName.MatchString(m.key()))
		if leadsOn || !m.value.IsArray() && isSlipOf(pathKey(path), m.key()) {
			return `"` + m.path + `"`
		}
	}
	for _, m := range members {
		hasMoreRows := totalName.MatchString(m.key()) && m.value.Int() > int64(rows)
		hasMorePages := pagesName.MatchString(m.key()) && m.value.Int() > 1
		if !saysLast && (hasMoreRows || hasMorePages) {
			return `"` + m.path + `", which counts more than it holds`
		}
	}
	return ""
}

func (m member) isSet() bool {
	return !spider.Blank(m.value) && m.value.Type != gjson.False && m.value.Raw != "0" && m.value.Raw != "-1"
}

// isSlipOf reports whether two names differ by one letter, or only in the order of their letters.
func isSlipOf(typed, meant string) bool {
	haveSameLetters := slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(meant))))
	return haveSameLetters || levenshtein.ComputeDistance(typed, meant) == 1
}
