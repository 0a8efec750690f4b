package extract

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// maxPlaceURL is how much of a URL goes into a place, for people to read.
const maxPlaceURL = 300

var placeEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// A placer gives the items of one page their Place, which is the key of an item that has no other.
//
// That is an item's task and its position on the page. But in an incremental spider's feed,
// items move down as new ones arrive. There an item is known by its fields, and a partial
// one by the link to the page that completes it.
type placer struct {
	task *state.Task
	// incremental says that partial items go by their link, and isFeed that whole ones go by their fields.
	incremental, isFeed bool
	// seen counts the page's items so far for each place, to tell equal ones apart.
	seen map[string]int
}

func newPlacer(task *state.Task, result *spider.Result, incremental bool) placer {
	// Any other page is read once only, or is the page of one item.
	mayChange := task.IsFirst() || len(result.Tasks) > 0
	isFeed := incremental && (task.Listing || mayChange && len(result.Items) > 1)
	return placer{task: task, incremental: incremental, isFeed: isFeed}
}

func (p *placer) placeItem(item *spider.Item, position int) {
	switch {
	case item.Place != "":
	case p.isFeed:
		content := binary.BigEndian.AppendUint64(nil, state.HashFields(item.Fields, item.Ignore))
		item.Place = p.numbered(placeOf(item.Page, content))
	default:
		item.Place = fmt.Sprintf("%s-%04d", placeOf(spider.WithoutSessionID(p.task.URL), p.task.ID[:]), cmp.Or(item.Position, position))
	}
}

func (p *placer) placePartial(link *spider.Task, followed bool, position int) {
	if link.Partial.Place == "" && p.incremental && followed {
		request := state.RequestID(link)
		link.Partial.Place = p.numbered(placeOf(spider.WithoutSessionID(link.URL)+link.Route, request[:]))
		return
	}
	p.placeItem(link.Partial, position)
}

func (p *placer) numbered(place string) string {
	if p.seen == nil {
		p.seen = map[string]int{}
	}
	p.seen[place]++
	return fmt.Sprintf("%s-%04d", place, p.seen[place])
}

func placeOf(label string, identity []byte) string {
	sum := xxh3.Hash128(identity).Bytes()
	return state.Clip(label, maxPlaceURL) + "#" + placeEncoding.EncodeToString(sum[:10])
}
