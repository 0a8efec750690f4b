package notify

import (
	"encoding/json"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// newsKind is that of the one signal which the plugin takes. recrawl makes it anew each time, and journals none.
const newsKind extensions.Kind = "news"

// News is all that is wrong now with some spiders, and any reports that are due. The plugin
// has no rules of its own: it only tells what has changed since the last news.
type News struct {
	Troubles []Trouble
	// Spiders are those that were looked at. IsWhole says that they are all, with the troubles that are no spider's.
	Spiders []string
	IsWhole bool
	// IsPartial says that a database was down, so that a trouble which is not listed may still be there.
	IsPartial bool
	Machine   string

	Reports []Report
}

// A Trouble is one problem of one spider.
type Trouble struct {
	// Key stays the same for as long as it lasts. With another Occasion it is told again.
	Key, Occasion               string
	Kind, Spider, Source, Owner string
	// Subject is shared by troubles that are told as one.
	Subject string
	Batch   int
	Text    string
	// IsLocal says that only the machine that sees it can tell when it ends.
	IsLocal bool
	// IsTentative says that it is too new to be told, and HidesOthers that the spider's other troubles cannot be seen.
	IsTentative, HidesOthers bool
}

// A Report is the morning message of one owner, or of all spiders.
type Report struct {
	Day, Owner, Text string
	File             *File
}

// A File is attached to a mail.
type File struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// Delivery wraps the news for the plugin's Receive.
func (n *News) Delivery() *extensions.Delivery {
	encoded, _ := json.Marshal(n) // It holds only texts, numbers and bytes.
	return &extensions.Delivery{Signals: []extensions.Signal{{Kind: newsKind, Item: &extensions.Item{Fields: spider.Fields(encoded)}}}}
}
