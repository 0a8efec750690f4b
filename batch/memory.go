package batch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/recrawl/recrawl/spider"
)

// extractionVersion changes whenever recrawl reads the same page differently,
// which retires every remembered result.
const extractionVersion = 1

// eagerBytes is the most fields of one page that are loaded when it is claimed.
const eagerBytes = 32 << 10

// A memory is what a page gave when it was last parsed, from before the
// pipeline and the link filters, and how to tell that it has not changed.
type memory struct {
	// Fingerprint covers all else that the result depends on. It is 0 for a
	// result that may not be reused, whose links still say what is unknown.
	Fingerprint uint64 `cbor:"1,keyasint,omitempty"`
	URL         string `cbor:"2,keyasint,omitempty"` // after redirects, if there were any

	ETag         string `cbor:"3,keyasint,omitempty"`
	LastModified string `cbor:"4,keyasint,omitempty"`
	// RawHash is of the body as sent, and spares decompressing it. Both hashes
	// cover the content type.
	RawHash  uint64 `cbor:"5,keyasint,omitempty"`
	BodyHash uint64 `cbor:"6,keyasint,omitempty"`

	FetchedAt int64  `cbor:"7,keyasint,omitempty"` // Unix milliseconds
	Stamp     string `cbor:"8,keyasint,omitempty"`

	Items []rememberedItem `cbor:"9,keyasint,omitempty"`
	Tasks []spider.Task    `cbor:"10,keyasint,omitempty"`
	Notes []spider.Note    `cbor:"11,keyasint,omitempty"`

	// Former holds the links that it had before ParsedIn, back to a done batch. A
	// held batch that found none must not make their items look removed later.
	Former   []RequestID `cbor:"12,keyasint,omitempty"`
	ParsedIn int         `cbor:"13,keyasint,omitempty"`

	loaded bool // every item has its fields
}

// A rememberedItem points at its stored fields, unless the pipeline changed or
// dropped it: then it holds them.
type rememberedItem struct {
	Item    spider.Item `cbor:"1,keyasint"`
	ID      ItemID      `cbor:"2,keyasint,omitempty"`
	Version uint64      `cbor:"3,keyasint,omitempty"`
	Size    int         `cbor:"4,keyasint,omitempty"`
}

func (m *memory) finalURL(t *task) string { return cmp.Or(m.URL, t.Task.URL) }

// setValidators reports whether they changed. Last-Modified counts only if it
// is a second older than Date, or the page could change again under that time.
func (m *memory) setValidators(header http.Header) bool {
	etag, modified := header.Get("Etag"), header.Get("Last-Modified")
	if modified != "" {
		modifiedAt, badModified := http.ParseTime(modified)
		date, badDate := http.ParseTime(header.Get("Date"))
		if badModified != nil || badDate != nil || date.Sub(modifiedAt) < time.Second {
			modified = ""
		}
	}
	changed := etag != m.ETag || modified != m.LastModified
	m.ETag, m.LastModified = etag, modified
	return changed
}

func (m *memory) result() spider.Result {
	items := column(m.Items, func(r rememberedItem) spider.Item { return r.Item })
	return spider.Result{Items: items, Tasks: m.Tasks, Notes: m.Notes}
}

// succeeding returns m as the newly parsed successor of old.
func (m memory) succeeding(old *memory, record *Record) *memory {
	m.ParsedIn, m.Former = record.Number, nil
	if len(old.Tasks) == 0 && len(old.Former) == 0 {
		return &m
	}
	former := column(old.Tasks, func(link spider.Task) RequestID { return requestID(&link) })
	if old.ParsedIn > record.Baseline {
		former = append(former, old.Former...)
	}
	seen := map[RequestID]bool{}
	for i := range m.Tasks {
		seen[requestID(&m.Tasks[i])] = true
	}
	for _, link := range former {
		if !seen[link] {
			seen[link], m.Former = true, append(m.Former, link)
		}
	}
	return &m
}

// encodeWith points at the fields of each item that was stored as it was parsed.
func (m *memory) encodeWith(stored []scraped, isStored func(i int) bool) []byte {
	packed := *m
	packed.Items = slices.Clone(m.Items)
	for i := range packed.Items {
		item := rememberedItem{Item: packed.Items[i].Item}
		if s := &stored[i]; isStored(i) && s.fields == item.Item.Fields {
			item.ID, item.Version, item.Size, item.Item.Fields = s.row.ID, s.row.Version, s.row.Size, ""
		}
		packed.Items[i] = item
	}
	data := encode(&packed)
	if len(data) > maxRow {
		data = encode(&memory{Tasks: m.Tasks, Former: m.Former, ParsedIn: m.ParsedIn})
	}
	if len(data) > maxRow {
		return nil
	}
	return data
}

// settingsHash covers the settings of a job that a page or its items depend on.
func settingsHash(job *Job) string {
	headers := map[string]map[string]string{"": job.Headers}
	for name, host := range job.Hosts {
		headers[name] = host.Headers
	}
	return fmt.Sprint(hashAll(fmt.Sprint(extractionVersion, job.Encoding, len(job.Key) == 0, headers)))
}

// fingerprint returns 0 if the spider promises nothing about its results.
func (r *runner) fingerprint(t *task) uint64 {
	versioned, ok := r.job.Spider.(spider.Versioned)
	if !ok {
		return 0
	}
	version := versioned.Version(t.Task.Page)
	if version == "" {
		return 0
	}
	var rare string
	if t.Task.Partial != nil || len(t.Task.Header) > 0 || t.Task.Render {
		rare = fmt.Sprint(t.Task.Partial, t.Task.Header, t.Task.Render, t.Task.WaitFor)
	}
	return hashAll(r.settings, version, string(t.row.ID[:]), string(t.Task.Fields), t.Task.State, rare) | 1
}

// recall gives tasks the memories that are valid for them.
func (r *runner) recall(ctx context.Context, tasks []*task) error {
	var candidates []*task
	for _, t := range tasks {
		if t.fingerprint = r.fingerprint(t); t.fingerprint != 0 && !r.record.Full && r.record.Number > 1 {
			candidates = append(candidates, t)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return r.store.View(ctx, func(reader Reader) error {
		pages, err := reader.Pages(column(candidates, func(t *task) RequestID { return t.row.ID.Request() }))
		if err != nil {
			return err
		}
		var small []*task
		for i, t := range candidates {
			m, err := decode[memory](pages[i])
			if err != nil {
				return err
			}
			if m.Fingerprint != t.fingerprint {
				continue
			}
			t.memory = &m
			size := 0
			for _, item := range m.Items {
				size += item.Size
			}
			if size <= eagerBytes {
				small = append(small, t)
			}
		}
		return loadMemories(reader, small)
	})
}

// loadMemories forgets a memory that points at fields which are gone.
func loadMemories(reader Reader, tasks []*task) error {
	var refs []VersionRef
	for _, t := range tasks {
		for _, item := range t.memory.Items {
			if item.Version != 0 {
				refs = append(refs, VersionRef{ID: item.ID, Version: item.Version})
			}
		}
	}
	fields, err := reader.Versions(refs)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		m := t.memory
		m.loaded = true
		for i := range m.Items {
			if item := &m.Items[i]; item.Version != 0 {
				if item.Item.Fields, fields = fields[0], fields[1:]; item.Item.Fields == "" {
					t.memory = nil
				}
			}
		}
	}
	return nil
}

// needsNoRequest reports whether the remembered result stands without asking.
func (r *runner) needsNoRequest(t *task) bool {
	m := t.memory
	switch {
	case m == nil || t.hop != nil:
		return false
	case t.Task.Stamp != "":
		return t.Task.Stamp == m.Stamp
	case r.record.Incremental && len(m.Tasks) == 0 && !t.Task.Listing:
		return true
	default:
		return time.Since(time.UnixMilli(m.FetchedAt)) < t.Task.FreshFor
	}
}
