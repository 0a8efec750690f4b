"""Calls the downloader middlewares. Scrapy's manager cannot serve, since the fetch is another call of the host."""

import inspect
from collections.abc import Callable
from typing import Any

from scrapy import Request
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.downloadermiddlewares.redirect import MetaRefreshMiddleware
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable


class Downloader:
    def __init__(self, crawler: Any) -> None:
        self.middleware = DownloaderMiddlewareManager.from_crawler(crawler)
        self._stats = crawler.stats
        self._hooks = {
            name: [_adapted(method, crawler.spider) for method in self.middleware.methods[name]]
            for name in ("process_request", "process_response", "process_exception")
        }

    async def before(self, request: Any) -> Any:
        """Returns None if the request is to be sent, and else the response, request or exception in its place."""
        try:
            return await self._first("process_request", request=request)
        except Exception as error:
            self._stats.inc_value("downloader/exception_count")
            return error

    async def after(self, request: Any, outcome: Any) -> Any:
        """Takes a response, a request or an exception, and returns the one that the middlewares leave."""
        try:
            if isinstance(outcome, Exception):
                replacement = await self._first("process_exception", request=request, exception=outcome)
                if replacement is None:
                    return outcome
                outcome = replacement
            for method in self._hooks["process_response"]:
                if isinstance(outcome, Request):
                    break
                outcome = await ensure_awaitable(method(request=request, response=outcome))
                if outcome is None:
                    raise TypeError("process_response must return a Response or a Request")
            return outcome
        except Exception as error:
            return error

    async def _first(self, name: str, **arguments: Any) -> Any:
        for method in self._hooks[name]:
            if (answer := await ensure_awaitable(method(**arguments))) is not None:
                # The host counts only the answers that it has fetched.
                if isinstance(answer, Response):
                    self._stats.inc_value("downloader/response_count")
                    self._stats.inc_value(f"downloader/response_status_count/{answer.status}")
                return answer
        return None


# MetaRefreshMiddleware reads a page's first 4,096 characters, which take at most this many bytes.
_REFRESH_BYTES = 16384


def _adapted(method: Callable[..., Any], spider: Any) -> Callable[..., Any]:
    """Gives older middlewares the spider too, and spares most pages Scrapy's slow search for a refresh."""
    if type(getattr(method, "__self__", None)) is MetaRefreshMiddleware:
        return lambda request, response: method(request, response) if _may_refresh(response.body) else response
    parameter = inspect.signature(method).parameters.get("spider")
    if parameter is None or parameter.default is not parameter.empty:
        return method
    return lambda **arguments: method(spider=spider, **arguments)


def _may_refresh(body: bytes) -> bool:
    # Without its zero bytes, UTF-16 spells the word as other encodings do.
    return b"refresh" in body[:_REFRESH_BYTES].replace(b"\0", b"").lower()
