"""Tasks, responses, items and requests, for the spider, items and requests roles."""

import urllib.parse
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any
from wsgiref.headers import Headers

from . import extension_pb2 as pb
from . import fields as json_fields

_SNIFFED_CHARACTERS = 1000


class DropItem(Exception):
    """Raised by process_item. Its message is the reason that is counted."""


class IgnoreRequest(Exception):
    """Raised by a method of the requests role, to end the task as skipped."""


class Retry(Exception):
    """Raised by a callback, process_response or process_error for a page that should be fetched again.

    The last two may also set aside the proxy or the account that the request went by.
    """

    def __init__(self, *reason: object, proxy: bool = False, account: bool = False) -> None:
        super().__init__(*reason)
        self.proxy = proxy
        self.account = account


class Gone(Exception):
    """Raised by a callback for a page that counts as a 404."""


class Unavailable(Exception):
    """Raised when something that the plugin needs is down. The call is made again later."""


class Item(dict[str, Any]):
    """A dict of fields. A callback may yield a plain dict unless it sets source or key."""

    def __init__(self, fields: Mapping[str, Any], *, source: str = "", key: Sequence[str] = ()) -> None:
        super().__init__(fields)
        self.source = source
        self.key = key
        # In process_item, these say where the item came from.
        self.spider = ""
        self.page = ""
        self.url = ""


@dataclass
class Task:
    """A request to make. The callback is a method of the spider or its name; by default, parse."""

    url: str
    callback: str | Callable[..., Any] = ""
    _: KW_ONLY
    fields: dict[str, Any] = field(default_factory=dict)
    method: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    form: Mapping[str, Any] | None = None
    json: Any = None
    priority: int = 0
    stamp: str = ""
    render: bool = False
    wait_for: str = ""

    def _encode(self) -> pb.Task:
        body = self.body
        headers = self.headers
        if self.form is not None:
            body = urllib.parse.urlencode(self.form, doseq=True).encode()
            headers = {"Content-Type": "application/x-www-form-urlencoded", **headers}
        elif self.json is not None:
            body = json_fields.dumps(self.json).encode()
            headers = {"Content-Type": "application/json", **headers}
        page = self.callback if isinstance(self.callback, str) else self.callback.__name__
        return pb.Task(
            url=self.url,
            page="" if page == "parse" else page,
            fields=json_fields.dumps(self.fields) if self.fields else "",
            method=self.method,
            headers=headers,
            body=body,
            priority=self.priority,
            stamp=self.stamp,
            render=self.render or bool(self.wait_for),
            wait_for=self.wait_for,
        )

    @classmethod
    def _decode(cls, sent: pb.Task) -> "Task":
        return cls(
            sent.url,
            sent.page,
            fields=json_fields.loads(sent.fields),
            method=sent.method,
            headers=dict(sent.headers),
            body=sent.body,
            priority=sent.priority,
        )


def _headers(sent: Iterable[pb.Header]) -> Headers:
    return Headers([(header.name, header.value.decode(errors="surrogateescape")) for header in sent])


class Response:
    """An answer. A callback gets only those that are a success, or were accepted. css and xpath need parsel."""

    def __init__(self, sent: pb.Page) -> None:
        self._sent = sent
        self.url = sent.url
        self.status = sent.status
        self.body = sent.body
        self.headers = _headers(sent.headers)
        self.task = Task._decode(sent.task)
        self.fields = self.task.fields
        self.accepted = False

    def accept(self) -> None:
        """In process_response, has the answer parsed whatever its status."""
        self.accepted = True

    @cached_property
    def text(self) -> str:
        """The body as recrawl decodes it, by its label or the spider's encoding."""
        if self._sent.text_error:
            raise ValueError(self._sent.text_error)
        return str(self._sent.text or self.body.decode("utf-8-sig"))

    def json(self) -> Any:
        # loads reads empty text as {}, so an empty body is replaced by text that is no JSON, which raises.
        return json_fields.loads(self.text or "''")

    @cached_property
    def selector(self) -> Any:
        import parsel

        content_type = self.headers["Content-Type"] or ""
        # XHTML is sent as XML too, but is best read as HTML.
        looks_like_html = "<html" in self.text[:_SNIFFED_CHARACTERS]
        is_xml = "xml" in content_type and not looks_like_html
        return parsel.Selector(self.text, type="xml" if is_xml else "html")

    def css(self, query: str) -> Any:
        return self.selector.css(query)

    def xpath(self, query: str, **variables: Any) -> Any:
        return self.selector.xpath(query, **variables)

    @cached_property
    def _base(self) -> str:
        """The URL that links are relative to, which a <base> element may change."""
        declared = self.css("base::attr(href)").get("") if "<base" in self.text.lower() else ""
        return urllib.parse.urljoin(str(self.url), str(declared).strip())

    def urljoin(self, link: str) -> str:
        return urllib.parse.urljoin(self._base, link.strip())

    def follow(self, link: Any, callback: str | Callable[..., Any] = "", **options: Any) -> Task:
        """A task for a link: a string, or a selector of an <a> or of an attribute."""
        if not isinstance(link, str):
            link = link.attrib.get("href") or link.get()
        return Task(self.urljoin(link), callback, **options)


class Request:
    """A request that is about to be sent. Change it in place."""

    def __init__(self, sent: pb.Request, origin: pb.Origin) -> None:
        self.method = sent.method
        self.url = sent.url
        self.body = sent.body
        self.proxy = sent.proxy
        self.headers = _headers(sent.headers)
        self.attempt = sent.attempt
        self.spider = origin.spider
        self.page = origin.page
        self.fields: dict[str, Any] = json_fields.loads(origin.fields)

    def _encode(self) -> pb.Request:
        headers = [pb.Header(name=name, value=v.encode(errors="surrogateescape")) for name, v in self.headers.items()]
        return pb.Request(
            method=self.method, url=self.url, headers=headers, body=self.body, proxy=self.proxy, attempt=self.attempt
        )


def file(url: str) -> dict[str, str]:
    """Return a value for an item's field that asks for the file at a URL.

    Before the item is stored, it becomes {url, name, path, sha256, size}.
    """
    return {"$file": url}
