package state

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

const (
	maxURL = 32 << 10
	// shownURL is how much is kept of a URL that cannot be fetched.
	shownURL = 1 << 10
)

// Normalize makes a task as it is identified and stored, with its secrets masked. It
// returns an error for a URL that is not http or https, and sets Invalid for any other fault.
func Normalize(task *spider.Task, base string, secrets *secret.Set) error {
	url, err := spider.JoinURL(base, task.URL)
	if err != nil {
		return err
	}
	task.URL = url
	if len(url) > maxURL {
		task.URL = Clip(url, shownURL)
		task.Invalid = fmt.Sprintf("the URL is longer than %d KiB", maxURL>>10)
	}
	if task.Fields != "" {
		if task.Fields, err = spider.ParseFields([]byte(task.Fields)); err != nil {
			task.Invalid = "the task's fields: " + err.Error()
		}
	}
	task.Method = strings.ToUpper(task.Method)
	if task.Method == "" && task.Body != "" {
		task.Method = http.MethodPost
	}
	task.Method = cmp.Or(task.Method, http.MethodGet)
	if secrets != nil {
		task.URL = secrets.Mask(task.URL)
		task.Route = secrets.Mask(task.Route)
		task.Body = secrets.Mask(task.Body)
		task.Fields = MaskFields(task.Fields, secrets)
		task.Header = maskHeader(task.Header, secrets)
	}
	return nil
}

// maskHeader returns a copy, since a spider may share one header among its tasks.
func maskHeader(header map[string]string, secrets *secret.Set) map[string]string {
	masked := maps.Clone(header)
	for name, value := range masked {
		masked[name] = secrets.Mask(value)
	}
	return masked
}

// MaskFields masks secrets, unless one is a number, whose placeholder would make bad JSON.
func MaskFields(fields spider.Fields, secrets *secret.Set) spider.Fields {
	masked := secrets.Mask(string(fields))
	if masked == string(fields) {
		return fields
	}
	if parsed, err := spider.ParseFields([]byte(masked)); err == nil {
		return parsed
	}
	return fields
}

// NewFirstTask takes a task of the source, and returns it with the row that queues it.
// It never fails: a bad row becomes a task that fails alone.
func NewFirstTask(given spider.Task, secrets *secret.Set) (*Task, store.TaskRow) {
	task := &Task{Task: given, Trust: fetch.Own}
	if given.Untrusted {
		task.Trust = 0
	}
	fault := given.Invalid
	if fault == "" {
		row, err := task.encodeAsFirst(secrets)
		if err == nil {
			return task, row
		}
		fault = err.Error()
	}

	task.Task = spider.Task{
		URL: Clip(secrets.Mask(given.URL), shownURL), Page: given.Page, Row: given.Row,
		Invalid: Clip(secrets.Mask(fault), MaxErrorText),
	}
	if len(given.Fields) < MaxRow/2 {
		task.Fields = MaskFields(given.Fields, secrets)
	}
	task.ID = TaskID(&task.Task, given.Row+task.Invalid)
	return task, store.TaskRow{ID: task.ID, Host: invalidHost, Data: encode(task)}
}

// encodeAsFirst gives the task an ID that its route and its fields are part of.
func (t *Task) encodeAsFirst(secrets *secret.Set) (store.TaskRow, error) {
	t.Route = cmp.Or(spider.RouteOf(t.URL), t.Route)
	if err := Normalize(&t.Task, "", secrets); err != nil {
		return store.TaskRow{}, err
	}
	variant := t.Route
	if sum := HashFields(t.Fields, t.Incidental); sum != 0 {
		variant += strconv.FormatUint(sum, 36)
	}
	t.ID = TaskID(&t.Task, variant)
	return t.Encode()
}

// TooLarge says that something is past a limit, both in bytes.
func TooLarge(what string, size, limit int) error {
	return fmt.Errorf("%s of %s: the limit is %s", what, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(limit)))
}
