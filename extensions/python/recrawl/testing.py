"""Runs a plugin in a unit test, with no process, store or site."""

import datetime
import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import counters, fields
from . import extension_pb2 as pb
from .crawl import DropItem, IgnoreRequest, Item, Request, Task
from .roles import Roles, collect
from .signals import KINDS, PAYLOADS

_URL = "https://shop.example/"


@dataclass
class Result:
    """What a callback gave."""

    items: list[Item]
    tasks: list[Task]


class Harness:
    """Calls a plugin as recrawl would, through the same encoding. The plugin's exceptions reach the test."""

    def __init__(self, extension: Any, settings: Mapping[str, Any] | None = None, *, spider: str = "test") -> None:
        self.spider = spider
        # What the plugin has told recrawl.count so far.
        self.counters: Counter[str] = Counter()
        self._position = 0
        self._roles = Roles(extension() if inspect.isclass(extension) else extension)
        self._roles.configure(pb.Settings(name="test", json=fields.dumps(settings or {})))

    def close(self) -> None:
        self._roles.close(pb.Nothing())

    def deliver(
        self, kind: str, /, *, batch: int = 1, time: datetime.datetime | None = None, **payload: Any
    ) -> list[str]:
        """Delivers a signal, given its payload's attributes. It returns the reasons of any StopBatch."""
        if kind not in KINDS:
            raise ValueError(f"{kind!r} is not one of {', '.join(KINDS)}")
        at = time or datetime.datetime.now().astimezone()
        self._position += 1
        payloads: dict[str, Any] = {PAYLOADS[kind]: dict(_encode_attribute(*pair) for pair in payload.items())}
        signal = pb.Signal(
            kind=kind,
            batch=batch,
            number=self._position,
            time=_millis(at),
            utc_offset=int((at.utcoffset() or datetime.timedelta()).total_seconds()),
            **payloads,
        )
        signals = [signal] if kind in self._roles.handlers else []
        receipt = self._roles.receive(pb.Delivery(stream=pb.Stream(store="store", spider=self.spider), signals=signals))
        return [stop.reason for stop in receipt.stops]

    def item(self, item: Mapping[str, Any], url: str = _URL) -> Item:
        """Passes an item through process_item. It raises DropItem for one that is dropped."""
        sent = self._counting(self._roles.process_item, pb.Item(fields=fields.dumps(item)), self._origin(url))
        if sent.drop:
            raise DropItem(sent.drop)
        return _decode_item(sent)

    def request(self, url: str) -> Request:
        """Passes a GET through process_request. It raises IgnoreRequest for one that is skipped."""
        call = pb.Call(origin=self._origin(url), request=_get(url))
        sent = self._counting(self._roles.process_request, call).request
        if sent.skip:
            raise IgnoreRequest(sent.skip)
        return Request(sent, call.origin)

    def response(self, url: str, body: str | bytes = "", status: int = 200, **headers: str) -> pb.Ruling:
        """Shows process_response an answer. extension.proto has the attributes of a ruling."""
        return self._rule(url, pb.Attempt(request=_get(url), answer=_page(Task(url), body, status, headers)))

    def error(self, url: str, error: str) -> pb.Ruling:
        """Shows process_error a request that got no answer."""
        return self._rule(url, pb.Attempt(request=_get(url), error=error))

    def tasks(self) -> list[Task]:
        """Returns a spider's first tasks."""
        return [Task._decode(task) for chunk in self._roles.start() for task in chunk.tasks]

    def parse(self, task: Task | str, body: str | bytes, **headers: str) -> Result:
        """Gives a spider a page as the answer to a task or a URL."""
        page = _page(Task(task) if isinstance(task, str) else task, body, 200, headers)
        return _decode_result(self._counting(self._roles.parse, page))

    def fail(self, task: Task, error: str) -> Result:
        """Tells on_failure of a task."""
        return _decode_result(self._counting(lambda: collect(self._roles.extension.on_failure(task, error))))

    def _rule(self, url: str, attempt: pb.Attempt) -> pb.Ruling:
        ruling: pb.Ruling = self._counting(self._roles.rule, attempt, self._origin(url))
        return ruling

    def _origin(self, url: str) -> pb.Origin:
        return pb.Origin(spider=self.spider, batch=1, url=url)

    def _counting(self, method: Callable[..., Any], *arguments: Any) -> Any:
        with counters.collecting() as counts:
            try:
                return method(*arguments)
            finally:
                self.counters.update(counts)


def _millis(at: datetime.datetime) -> int:
    return int(at.timestamp() * 1000)


def _encode_attribute(name: str, value: Any) -> tuple[str, Any]:
    if name == "fields":
        return name, fields.dumps(value)
    if name == "seconds":
        return "duration", int(value * 1e9)
    return name, _millis(value) if isinstance(value, datetime.datetime) else value


def _get(url: str) -> pb.Request:
    return pb.Request(method="GET", url=url, attempt=1)


def _page(task: Task, body: str | bytes, status: int, headers: Mapping[str, str]) -> pb.Page:
    return pb.Page(
        task=task._encode(),
        url=task.url,
        status=status,
        headers=[pb.Header(name=name.replace("_", "-"), value=value.encode()) for name, value in headers.items()],
        body=body.encode() if isinstance(body, str) else body,
    )


def _decode_item(sent: pb.Item) -> Item:
    return Item(fields.loads(sent.fields), source=sent.source, key=list(sent.key))


def _decode_result(reply: pb.Reply) -> Result:
    return Result([_decode_item(item) for item in reply.items], [Task._decode(task) for task in reply.tasks])
