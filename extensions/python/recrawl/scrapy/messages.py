"""Turns Scrapy's requests into recrawl's tasks and back, and pages into responses."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any
from urllib.parse import urljoin

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers
from scrapy.responsetypes import responsetypes
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import load_object
from twisted.internet import error as twisted_errors

from .. import extension_pb2 as pb
from .codec import Codec

# The first text that is in recrawl's error says which exception Scrapy would have raised.
_EXCEPTIONS = {
    "timeout": twisted_errors.TimeoutError,
    "lookup ": twisted_errors.DNSLookupError,
    "refused": twisted_errors.ConnectionRefusedError,
}


class Requests:
    """A task's state is a JSON object with all of the request that a task has no field for."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler
        self._spider = crawler.spider
        self.codec = Codec(crawler.spider)

    def encode(self, request: Any, siblings: "Siblings") -> pb.Task:
        cookies = siblings.cookies_for(request)
        own_class = type(request) is not Request
        state = {
            "callback": self._encode_method(request.callback),
            "errback": self._encode_method(request.errback),
            "meta": self.codec.encode(request.meta),
            "cb_kwargs": self.codec.encode(request.cb_kwargs),
            "cookies": cookies,
            "dont_filter": request.dont_filter,
            "flags": request.flags,
            "encoding": request.encoding if request.encoding != "utf-8" else None,
            "class": own_class and f"{type(request).__module__}.{type(request).__name__}",
        }
        headers = {
            name.decode(): b", ".join(values).decode(errors="replace")
            for name, values in request.headers.items()
            if values
        }
        if cookies:
            headers["Cookie"] = cookie_header(cookies)
        identity = self._crawler.request_fingerprinter.fingerprint(request).hex()
        return pb.Task(
            url=request.url,
            method=request.method,
            body=request.body,
            headers=headers,
            page=state["callback"] if isinstance(state["callback"], str) else "",
            priority=request.priority,
            identity=siblings.unique(identity) if request.dont_filter else identity,
            state=json.dumps({key: value for key, value in state.items() if value}, separators=(",", ":")),
        )

    def decode(self, task: pb.Task) -> Any:
        """Also takes a task of a `tasks` table, whose fields become its meta."""
        if task.state:
            state = json.loads(task.state)
            meta = self.codec.decode(state.get("meta"))
        else:
            state = {"callback": task.page}
            meta = json.loads(task.fields or "{}")
        headers = dict(task.headers)
        if "cookies" in state:
            headers.pop("Cookie", None)
        if task.referer:
            headers.setdefault("Referer", urljoin(task.url, task.referer))
        request_class = load_object(state["class"]) if "class" in state else Request
        request = request_class(
            task.url,
            callback=self._decode_method(state.get("callback")),
            errback=self._decode_method(state.get("errback")),
            method=task.method or "GET",
            headers=headers,
            body=task.body,
            cookies=state.get("cookies"),
            meta=meta,
            cb_kwargs=self.codec.decode(state.get("cb_kwargs")),
            encoding=state.get("encoding", "utf-8"),
            priority=task.priority,
            dont_filter=state.get("dont_filter", False),
            flags=state.get("flags"),
        )
        return request

    def _encode_method(self, method: Any) -> Any:
        name = getattr(method, "__name__", "")
        return name if method is not None and getattr(self._spider, name, None) == method else self.codec.encode(method)

    def _decode_method(self, stored: Any) -> Any:
        if not stored:
            return None
        return getattr(self._spider, stored) if isinstance(stored, str) else self.codec.decode(stored)


class Siblings:
    """The requests that come from one page, or from the spider's start."""

    def __init__(self, parent: Any = None, identity: str = "") -> None:
        self._parent = parent
        self._identity = identity
        self._repeats: Counter[str] = Counter()

    def unique(self, fingerprint: str) -> str:
        """Gives an unfiltered request an identity of its own, which is the same after a kill."""
        self._repeats[fingerprint] += 1
        return hashlib.sha1(f"{self._identity} {fingerprint} {self._repeats[fingerprint]}".encode()).hexdigest()

    def cookies_for(self, request: Any) -> dict[str, str]:
        """Cookies that a request was given go on to its links on the same host, as they would from Scrapy's jar."""
        cookies = cookies_of(request)
        parent = self._parent
        if (
            parent is not None
            and parent.cookies
            and urlparse_cached(parent).hostname == urlparse_cached(request).hostname
        ):
            return {**cookies_of(parent), **cookies}
        return cookies


def cookies_of(request: Any) -> dict[str, str]:
    given = request.cookies
    pairs = given.items() if isinstance(given, dict) else [(one["name"], one["value"]) for one in given]
    return {as_text(name): as_text(value) for name, value in pairs}


def as_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def cookie_header(cookies: dict[str, str]) -> str:
    return "; ".join(f"{name}={value}" for name, value in cookies.items())


def decode_headers(sent: Iterable[pb.Header]) -> Any:
    headers = Headers()
    for header in sent:
        headers.appendlist(header.name, header.value)
    return headers


def decode_response(page: pb.Page, request: Any) -> Any:
    headers = decode_headers(page.headers)
    headers.pop("Content-Encoding", None)
    body = page.body
    response_class = responsetypes.from_args(headers=headers, url=page.url, body=body)
    # Scrapy would read the page by its label, and recrawl's `encoding` overrides that.
    encoding = {"encoding": page.encoding} if page.encoding and hasattr(response_class, "encoding") else {}
    return response_class(page.url, status=page.status, headers=headers, body=body, request=request, **encoding)


def decode_exception(failure: pb.Failure) -> Any:
    if failure.kind == "skipped":
        return IgnoreRequest(failure.error)
    kind = next((kind for text, kind in _EXCEPTIONS.items() if text in failure.error), twisted_errors.ConnectionLost)
    return kind(failure.error)
