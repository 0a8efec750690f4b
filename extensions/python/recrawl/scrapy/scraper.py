"""Takes a page through the project's middlewares, callback and pipelines, in Scrapy's order."""

import json
import logging
from collections import OrderedDict
from collections.abc import AsyncIterator
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DropItem, IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.serialize import ScrapyJSONEncoder
from scrapy.utils.spider import iterate_spider_output
from twisted.python.failure import Failure

from .. import extension_pb2 as pb
from ..roles import describe
from . import messages
from .engine import Engine, scheduling

_encoder = ScrapyJSONEncoder(ensure_ascii=False, separators=(",", ":"))


class Recent(OrderedDict[Any, Any]):
    """Holds what one call leaves for the next, which may never come."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def put(self, key: Any, value: Any) -> None:
        self[key] = value
        if len(self) > self._limit:
            self.popitem(last=False)


class Scraper:
    def __init__(self, engine: Engine, sees_items: bool) -> None:
        self._engine = engine
        # Without it no further call comes for a page's items, so they are finished at once.
        self._sees_items = sees_items
        # By task: the request as process_request left it, and what a callback gave before it raised.
        self._prepared = Recent(10_000)
        self._salvaged = Recent(1000)
        self._responses = Recent(64)

    async def process_request(self, sent: pb.Request, task: pb.Task) -> pb.Reply:
        request = self._engine.requests.decode(task)
        headers_before = request.headers.copy()
        cookies_before = messages.cookies_of(request)
        outcome = await self._engine.downloader.before(request)
        self._prepared.put(_key(task), (request, outcome))
        if outcome is not None:
            sent.skip = (str(outcome) if isinstance(outcome, Exception) else "") or "a downloader middleware took it"
            return pb.Reply(request=sent)

        headers = messages.decode_headers(sent.headers)
        for name in {*headers_before, *request.headers}:
            if request.headers.getlist(name) != headers_before.getlist(name):
                headers.setlist(name, request.headers.getlist(name))
        if (cookies := messages.cookies_of(request)) != cookies_before:
            from_jar = [pair for pair in (headers.get("Cookie") or b"").decode().split("; ") if pair]
            kept = [pair for pair in from_jar if pair.partition("=")[0] not in cookies]
            headers["Cookie"] = "; ".join([messages.cookie_header(cookies), *kept])
        del sent.headers[:]
        sent.headers.extend(
            pb.Header(name=name.decode(), value=value) for name in headers for value in headers.getlist(name)
        )
        sent.proxy = request.meta.get("proxy") or ""
        return pb.Reply(request=sent)

    async def page(self, page: pb.Page) -> pb.Reply:
        request, _ = self._request(page.task)
        return await self._conclude(page.task, request, messages.decode_response(page, request), is_success=True)

    async def failure(self, failure: pb.Failure) -> pb.Reply:
        if failure.kind == "parse":
            salvaged: pb.Reply = self._salvaged.pop(_key(failure.task), pb.Reply())
            return salvaged
        request, outcome = self._request(failure.task)
        if failure.HasField("answer"):
            outcome = messages.decode_response(failure.answer, request)
        elif outcome is None:
            outcome = messages.decode_exception(failure)
        return await self._conclude(failure.task, request, outcome, is_success=False)

    def _request(self, task: pb.Task) -> tuple[Any, Any]:
        prepared: tuple[Any, Any] | None = self._prepared.pop(_key(task), None)
        return prepared or (self._engine.requests.decode(task), None)

    async def _conclude(self, task: pb.Task, request: Any, outcome: Any, *, is_success: bool) -> pb.Reply:
        """Handles the response, request or exception that a request has come to."""
        engine = self._engine
        reply = pb.Reply()
        scheduling.set((reply.tasks, messages.Siblings(request, task.identity or task.url)))
        given = outcome
        outcome = await engine.downloader.after(request, outcome)
        try:
            if isinstance(outcome, Request):
                engine.crawl(outcome)
                reply.rescued = True
                reply.transient = True
            elif isinstance(outcome, Response):
                await self._scrape(request, outcome, reply)
            else:
                await self._take(await _call_errback(request, Failure(outcome)), None, request, reply)
                is_own_error = is_success or outcome is not given or not _is_recrawls(outcome)
                if is_own_error and not isinstance(outcome, IgnoreRequest):
                    raise outcome
        except CloseSpider as close:
            engine.stop_reason = close.reason or "cancelled"
        except Exception as error:
            self._note_error(error, outcome)
            self._salvaged.put(_key(task), reply)
            return pb.Reply(verdict=pb.Reply.ERROR, error=describe(error))
        return reply

    async def _scrape(self, request: Any, response: Any, reply: pb.Reply) -> None:
        engine = self._engine
        if response.request is None:
            response.request = request
        engine.crawler.signals.send_catch_log(
            signals.response_received, response=response, request=response.request, spider=engine.spider
        )
        if self._sees_items:
            self._responses.put(response.url, response)

        async def call_spider(result: Any, request: Any) -> Any:
            if isinstance(result, Failure):
                if not request.errback:
                    result.raiseException()
                return await _call_errback(request, result)
            reply.rescued = True
            callback = result.request.callback or engine.spider._parse
            return await ensure_awaitable(iterate_spider_output(callback(result, **result.request.cb_kwargs)))

        outputs = await engine.scraper.spidermw.scrape_response_async(call_spider, response, request)
        await self._take(outputs, response, request, reply)

    async def _take(self, outputs: Any, response: Any, request: Any, reply: pb.Reply) -> None:
        """Stores each output as it is yielded, since the callback may go on to change it."""
        page = getattr(request.callback, "__name__", "")
        async for output in each(outputs):
            if isinstance(output, Request):
                self._engine.crawl(output)
            elif is_item(output) and self._sees_items:
                reply.items.add(page=page, fields=_encoder.encode(self._engine.requests.codec.encode(output)))
            elif is_item(output):
                await self._finish_item(output, response, reply.items.add(page=page))
            elif output is not None:
                raise TypeError(f"a callback yields items and requests, not a {type(output).__name__}")

    def _note_error(self, error: Exception, response: Any) -> None:
        crawler = self._engine.crawler
        crawler.signals.send_catch_log(
            signals.spider_error, failure=Failure(error), response=response, spider=crawler.spider
        )
        crawler.stats.inc_value("spider_exceptions/count")
        crawler.stats.inc_value(f"spider_exceptions/{type(error).__name__}")

    async def process_items(self, items: Any, origin: pb.Origin) -> pb.Reply:
        """Runs the pipelines, for a page that may have been replayed, or parsed in another process."""
        response = self._responses.pop(origin.url, None) or Response(origin.url, request=Request(origin.url))
        for sent in items:
            item = self._engine.requests.codec.decode(json.loads(sent.fields))
            await self._finish_item(item, response, sent)
        return pb.Reply(items=items)

    async def _finish_item(self, item: Any, response: Any, into: pb.Item) -> None:
        engine = self._engine
        try:
            item = await engine.scraper.itemproc.process_item_async(item)
        except DropItem as dropped:
            into.drop = str(dropped) or type(dropped).__name__
            await engine.send(signals.item_dropped, item=item, response=response, exception=dropped)
        except Exception as error:
            logging.exception("a pipeline failed on an item of %s", response and response.url)
            into.drop = f"a pipeline raised {type(error).__name__}"
            await engine.send(signals.item_error, item=item, response=response, failure=Failure(error))
        else:
            await engine.send(signals.item_scraped, item=item, response=response)
        if not is_item(item):
            into.drop = into.drop or "a pipeline returned no item"
            item = {}
        into.fields = _encoder.encode(item if type(item) is dict else dict(ItemAdapter(item)))


def _key(task: pb.Task) -> tuple[str, ...]:
    return task.identity, task.url, task.fields


def _is_recrawls(error: Exception) -> bool:
    """An exception that stands for a failed fetch has never been raised."""
    return error.__traceback__ is None


async def _call_errback(request: Any, failure: Any) -> Any:
    if not request.errback:
        return ()
    failure.request = request
    output = request.errback(failure)
    if isinstance(output, Failure):
        return ()
    return await ensure_awaitable(iterate_spider_output(output))


async def each(outputs: Any) -> AsyncIterator[Any]:
    if isinstance(outputs, AsyncIterator):
        async for output in outputs:
            yield output
    else:
        for output in outputs:
            yield output
