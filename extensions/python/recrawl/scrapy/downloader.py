"""Calls the downloader middlewares. Scrapy's manager cannot serve, since the fetch is another call of the host."""

import inspect
from collections.abc import Callable
from typing import Any

from scrapy import Request
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable


class Downloader:
    def __init__(self, crawler: Any) -> None:
        self.middleware = DownloaderMiddlewareManager.from_crawler(crawler)
        self._stats = crawler.stats
        self._hooks = {
            name: [_with_spider(method, crawler.spider) for method in self.middleware.methods[name]]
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


def _with_spider(method: Callable[..., Any], spider: Any) -> Callable[..., Any]:
    """Older middlewares take the spider too."""
    parameter = inspect.signature(method).parameters.get("spider")
    if parameter is None or parameter.default is not parameter.empty:
        return method
    return lambda **arguments: method(spider=spider, **arguments)
