"""What a project finds as crawler.engine: its components, its signals, and the start and end of a batch."""

import datetime
import logging
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from scrapy import signals
from scrapy.core.spidermw import SpiderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotSupported
from scrapy.extensions.corestats import CoreStats
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from .. import extension_pb2 as pb
from . import components, stats
from .downloader import Downloader
from .messages import Requests, Siblings
from .project import REACTOR, Project

# The tasks of the page that is being handled, and how to tell them apart.
scheduling: ContextVar[tuple[Any, Siblings] | None] = ContextVar("scheduling", default=None)


class Engine:
    """Config is what the host says of the spider. Only the batch's first process has pipelines and feeds."""

    running = True
    paused = False

    def __init__(self, project: Project, config: dict[str, Any], is_first: bool) -> None:
        self.crawler = crawler = Crawler(project.spiders[config["spider"]], project.settings)
        crawler.spider = self.spider = crawler.spidercls.from_crawler(crawler, **config["arguments"])
        _adapt(crawler.settings, config, is_first)
        crawler._apply_settings()
        crawler.engine = self
        crawler.crawling = True
        logging.root.setLevel(max(logging.INFO, _level(crawler.settings["LOG_LEVEL"])))
        self.downloader = Downloader(crawler)
        self.scraper = SimpleNamespace(
            spidermw=SpiderMiddlewareManager.from_crawler(crawler), itemproc=ItemPipelineManager.from_crawler(crawler)
        )
        self.requests = Requests(crawler)
        self.stop_reason = ""
        self._has_open_pipelines = False
        self._is_open = False

    async def open(self, *, with_pipelines: bool = True) -> None:
        """Does nothing after its first call."""
        if self._is_open:
            return
        if with_pipelines:
            await self.scraper.itemproc.open_spider_async()
            self._has_open_pipelines = True
        self._is_open = True
        self.crawler.stats.open_spider()
        await self.send(signals.spider_opened)
        await self.crawler.signals.send_catch_log_async(signals.engine_started)

    async def send(self, signal: object, **arguments: Any) -> None:
        await self.crawler.signals.send_catch_log_async(signal, spider=self.spider, **arguments)

    async def close_pipelines(self) -> None:
        if self._has_open_pipelines:
            self._has_open_pipelines = False
            await self.scraper.itemproc.close_spider_async()

    async def close_batch(self, status: pb.Status) -> None:
        """Gives the stats the whole batch's figures, and then closes the spider."""
        # Opening a pipeline only to close it might empty its file.
        await self.open(with_pipelines=False)
        collector = self.crawler.stats
        collector.settle(status.counters)
        started = datetime.datetime.fromtimestamp(status.started / 1000, datetime.timezone.utc)
        collector.set_value("start_time", started)
        for extension in self.crawler.extensions.middlewares:
            if isinstance(extension, CoreStats):
                extension.start_time = started
        for key in ("scheduler/enqueued", "scheduler/dequeued"):
            collector.set_value(key, status.counts.tasks)
        await self.close_pipelines()
        reason = status.reason if status.state == "stopped" else "finished"
        await self.send(signals.spider_closed, reason=reason)
        collector.close_spider(reason=reason)
        await self.crawler.signals.send_catch_log_async(signals.engine_stopped)

    def schedule(self, request: Any, siblings: Siblings) -> pb.Task | None:
        """Returns a request's task, unless a receiver of request_scheduled refuses it, as for another site."""
        answers = self.crawler.signals.send_catch_log(
            signals.request_scheduled, request=request, spider=self.spider, dont_log=IgnoreRequest
        )
        if any(isinstance(answer, Failure) and answer.check(IgnoreRequest) for _, answer in answers):
            return None
        return self.requests.encode(request, siblings)

    def crawl(self, request: Any, spider: Any = None) -> None:
        current = scheduling.get()
        if current is None:
            raise NotSupported("under recrawl, engine.crawl works only in a callback or a middleware")
        tasks, siblings = current
        if (task := self.schedule(request, siblings)) is not None:
            tasks.append(task)

    async def close_spider_async(self, *, reason: str = "cancelled") -> None:
        self.stop_reason = self.stop_reason or reason

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Any:
        return deferred_from_coro(self.close_spider_async(reason=reason))


def _level(setting: Any) -> int:
    return int(setting if isinstance(setting, int) else logging.getLevelName(str(setting).upper()))


def _adapt(settings: Any, config: dict[str, Any], is_first: bool) -> None:
    """Turns off what recrawl does itself."""
    for name, paths in components.REPLACED.items():
        components.disable(settings, name, paths)
    if not config["scrapy_retries"]:
        components.disable(settings, "DOWNLOADER_MIDDLEWARES", [components.RETRY])
    # A trial must leave no trace, and the project's own components may write anywhere.
    if config["trial"]:
        components.disable(settings, "EXTENSIONS", components.enabled(settings, "EXTENSIONS"))
    if config["trial"] or not is_first:
        components.disable(settings, "ITEM_PIPELINES", components.enabled(settings, "ITEM_PIPELINES"))
        components.disable(settings, "EXTENSIONS", [components.FEEDS])
    overrides = {
        "STATS_CLASS": stats.counting(load_object(settings["STATS_CLASS"])),
        "TWISTED_REACTOR": REACTOR,
        "ASYNCIO_EVENT_LOOP": None,
        "CLOSESPIDER_PAGECOUNT": 0,
        "CLOSESPIDER_TIMEOUT": 0,
    }
    settings.setdict(overrides, priority="cmdline")
