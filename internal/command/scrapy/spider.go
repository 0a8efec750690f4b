package scrapy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// stopGrace lets the page that asked to stop be committed before the next one stops the batch.
const stopGrace = time.Second

// A Spider is one of a project's, in all four roles. It starts its processes when a batch first needs them.
type Spider struct {
	*SpiderDescription
	// FirstTasks, if set, takes the place of the spider's own start.
	FirstTasks func(context.Context, spider.Queue) error

	project  *Project
	name     string
	settings []byte
	// version is that of the code which was loaded last.
	version atomic.Pointer[string]
}

// Spider returns one by its name. In a trial it runs no pipelines and no extensions.
func (p *Project) Spider(described *SpiderDescription, name string, vars spider.Fields, isTrial bool) (*Spider, error) {
	// Scrapy's -a gives texts.
	arguments := map[string]any{}
	for name, value := range vars.All() {
		arguments[name] = spider.TextOf(value)
		if value.IsArray() || value.IsObject() {
			arguments[name] = json.RawMessage(value.Raw)
		}
	}
	settings, err := json.Marshal(map[string]any{
		"spider": name, "arguments": arguments, "trial": isTrial, "version": p.settings.Version, "settings": p.settings.Overrides,
		"scrapy_retries": described.ScrapyRetries, "sees_items": described.SeesItems,
	})
	s := &Spider{SpiderDescription: described, project: p, name: name, settings: settings}
	s.version.Store(new(""))
	if described.Version != "" {
		s.version.Store(new(described.Version + "\x00" + string(settings)))
	}
	return s, err
}

func (s *Spider) key(batch int) sessionKey {
	if batch == 0 {
		return sessionKey{spider: s.name, settings: string(s.settings) + s.SpiderDescription.Version}
	}
	return sessionKey{spider: s.name, batch: batch}
}

// session returns a batch's, with its processes started.
func (s *Spider) session(ctx context.Context, batch int) (*session, *pluginhost.Plugin, error) {
	log := s.project.log.With().Str("spider", s.name).Logger()
	current := s.project.sessions.get(s.key(batch), log)
	if plugin := current.plugin.Load(); plugin != nil {
		return current, plugin, nil
	}
	current.starting.Lock()
	defer current.starting.Unlock()
	if plugin := current.plugin.Load(); plugin != nil {
		return current, plugin, nil
	}
	spec := s.project.spec
	spec.Settings = s.settings
	plugin, err := pluginhost.Start(ctx, spec, log)
	if ctx.Err() == nil && err != nil {
		err = usercode.StopError{Reason: err}
	}
	if err != nil {
		return nil, nil, err
	}
	current.plugin.Store(plugin)
	s.version.Store(new(plugin.Version("")))
	return current, plugin, nil
}

// Version implements spider.Versioned.
func (s *Spider) Version(string) string { return *s.version.Load() }

// Start implements spider.Spider.
func (s *Spider) Start(ctx context.Context, queue spider.Queue) error {
	if s.FirstTasks != nil {
		return s.FirstTasks(ctx, queue)
	}
	_, plugin, err := s.session(ctx, usercode.BatchOf(ctx))
	if err == nil {
		err = plugin.Start(ctx, queue)
	}
	if _, cannotStart := errors.AsType[usercode.StopError](err); cannotStart || protocol.IsExtensionError(err) {
		return fmt.Errorf("%w: %w", spider.ErrFatal, err)
	}
	return err
}

// call makes a call about a task, unless the spider has asked to stop.
func (s *Spider) call(ctx context.Context, task *spider.Task, call *protocol.Call) (*protocol.Reply, error) {
	current, plugin, err := s.session(ctx, usercode.BatchOf(ctx))
	if err != nil {
		return nil, err
	}
	if reason := current.stop.Load(); reason != nil {
		_ = duration.Sleep(ctx, stopGrace)
		return nil, usercode.StopError{Reason: errors.New(*reason), AtLimit: true}
	}
	reply, err := plugin.Call(ctx, task, call)
	if reply.GetStop() != "" {
		current.stop.Store(&reply.Stop)
	}
	return reply, err
}

// Parse implements spider.Spider.
func (s *Spider) Parse(ctx context.Context, page *spider.Response) (spider.Result, error) {
	reply, err := s.call(ctx, &page.Task, &protocol.Call{Page: protocol.NewPage(page, false)})
	if err != nil {
		return spider.Result{}, err
	}
	return reply.Result(), nil
}

// Rescue implements extract.Rescuer.
func (s *Spider) Rescue(ctx context.Context, task spider.Task, answer *spider.Response, cause error) (spider.Result, bool, error) {
	failure := protocol.NewFailure(task, cause.Error())
	failure.Kind = "download"
	if _, isSkipped := errors.AsType[download.SkipError](cause); isSkipped {
		failure.Kind = "skipped"
	} else if _, isUnparsed := errors.AsType[extract.ParseError](cause); isUnparsed {
		failure.Kind = "parse"
	}
	if answer != nil {
		failure.Answer = protocol.NewPage(answer, false)
	}
	reply, err := s.call(ctx, &task, &protocol.Call{Failure: failure})
	if err != nil {
		return spider.Result{}, false, err
	}
	return reply.Result(), reply.Rescued && failure.Kind != "parse", nil
}

// ProcessItem implements extensions.ItemProcessor. The engine calls ProcessItems in its place.
func (s *Spider) ProcessItem(ctx context.Context, origin extensions.Origin, item *spider.Item) error {
	_, plugin, err := s.session(ctx, origin.Batch)
	if err != nil {
		return err
	}
	return plugin.ProcessItem(ctx, origin, item)
}

// ProcessItems implements pipeline.PageProcessor.
func (s *Spider) ProcessItems(ctx context.Context, origin extensions.Origin, items []spider.Item) error {
	_, plugin, err := s.session(ctx, origin.Batch)
	if err != nil {
		return err
	}
	return plugin.ProcessItems(ctx, origin, items)
}

// ProcessRequest implements extensions.RequestProcessor. Python sees only the requests of tasks, and only if it must.
func (s *Spider) ProcessRequest(ctx context.Context, _ extensions.Origin, request *extensions.Request) error {
	task := download.CrawledTask(ctx)
	if task == nil || !s.SeesRequests && !gjson.Get(task.State, "meta.proxy").Exists() {
		return nil
	}
	call := &protocol.Call{Request: protocol.NewRequest(request), Page: &protocol.Page{Task: protocol.NewTask(*task)}}
	reply, err := s.call(ctx, task, call)
	if err == nil {
		*request = reply.Request.Native()
	}
	return err
}

// ReadsAnswers is false because ProcessResponse only counts them.
func (s *Spider) ReadsAnswers() bool { return false }

// ProcessResponse implements extensions.ResponseProcessor, with the counts of Scrapy's DownloaderStats.
func (s *Spider) ProcessResponse(
	ctx context.Context, _ extensions.Origin, request *extensions.Request, answer *spider.Response,
) (extensions.Ruling, error) {
	counts := requestCounts(request)
	counts["downloader/response_count"] = 1
	counts["downloader/response_status_count/"+strconv.Itoa(answer.Status)] = 1
	counts["downloader/response_bytes"] = int64(len(answer.Body))
	spider.CountAll(ctx, counts)
	return extensions.Ruling{}, nil
}

// ProcessError implements extensions.ErrorProcessor, like ProcessResponse.
func (s *Spider) ProcessError(ctx context.Context, _ extensions.Origin, request *extensions.Request, _ error) (extensions.Ruling, error) {
	counts := requestCounts(request)
	counts["downloader/exception_count"] = 1
	spider.CountAll(ctx, counts)
	return extensions.Ruling{}, nil
}

func requestCounts(request *extensions.Request) map[string]int64 {
	counts := map[string]int64{"downloader/request_count": 1, "downloader/request_method_count/" + request.Method: 1}
	if request.Attempt > 1 {
		counts["retry/count"] = 1
	}
	return counts
}

// Subscribe implements extensions.Selective. Scrapy's other signals are sent as its pages are handled.
func (s *Spider) Subscribe(context.Context, extensions.Stream) (extensions.Subscription, error) {
	return extensions.Subscription{Kinds: []extensions.Kind{extensions.SpiderClosed}}, nil
}

// Receive implements extensions.Subscriber. It closes the spider of each batch, and ends its processes.
func (s *Spider) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	for i := range delivery.Signals {
		batch := delivery.Signals[i].Batch
		current, plugin, err := s.session(ctx, batch)
		if err != nil {
			return err
		}
		if err := plugin.Receive(ctx, &extensions.Delivery{Stream: delivery.Stream, Signals: delivery.Signals[i : i+1]}); err != nil {
			return err
		}
		s.project.sessions.end(s.key(batch), current, s.project.log)
	}
	return nil
}
