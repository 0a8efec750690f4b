"""Answers the host's calls with the methods of the user's object."""

import difflib
import inspect
import logging
import queue
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import extension_pb2 as pb
from . import fields
from .crawl import DropItem, Gone, IgnoreRequest, Item, Request, Response, Retry, Task, Unavailable
from .signals import KINDS, Signal, StopBatch

CHUNK_TASKS = 1000

_METHODS = [*KINDS, "process_item", "process_request", "start_tasks", "on_failure"]
_VERDICTS = {Retry: pb.Reply.RETRY, Gone: pb.Reply.GONE, Unavailable: pb.Reply.UNAVAILABLE}


def describe(error: BaseException) -> str:
    """One line that names the error, and then its traceback."""
    text = f"{type(error).__name__}: {error}\n" + "".join(traceback.format_exception(error))
    return text.strip().encode(errors="replace").decode()


class Roles:
    def __init__(self, extension: Any) -> None:
        self.extension = extension
        self.handlers = {kind: getattr(extension, kind) for kind in KINDS if self.has(kind)}
        # Scrapy's pipelines take the spider too.
        self.passes_spider = self.has("process_item") and len(inspect.signature(extension.process_item).parameters) > 1
        for name in dir(extension):
            for meant in difflib.get_close_matches(name, _METHODS, 1, 0.9):
                if not name.startswith("_") and not self.has(meant) and self.has(name):
                    logging.warning("recrawl never calls %s; did you mean %s?", name, meant)

    def has(self, method: str) -> bool:
        return callable(getattr(self.extension, method, None))

    def configure(self, settings: pb.Settings) -> pb.Roles:
        own = fields.loads(settings.json)
        if self.has("configure"):
            self.extension.configure(own)
        elif own:
            raise ValueError(f"unknown key {next(iter(own))!r}: the plugin has no configure method")
        return pb.Roles(
            signals=bool(self.handlers),
            items=self.has("process_item"),
            requests=self.has("process_request"),
            spider=self.has("parse") or self.has("start_tasks"),
            failure_hook=self.has("on_failure"),
            version=str(getattr(self.extension, "version", "")),
            wants_text=True,
        )

    def close(self, nothing: pb.Nothing) -> pb.Nothing:
        if self.has("close"):
            self.extension.close()
        return nothing

    def subscribe(self, stream: pb.Stream) -> pb.Subscription:
        return pb.Subscription(
            kinds=list(self.handlers),
            item_fields=getattr(self.extension, "item_fields", True),
            when_done=getattr(self.extension, "when_done", False),
            removed="item_removed" in self.handlers,
            resume=self.has("resume"),
            position=self.extension.resume(stream.store, stream.spider) if self.has("resume") else 0,
        )

    def receive(self, delivery: pb.Delivery) -> pb.Receipt:
        receipt, store, spider = pb.Receipt(), delivery.stream.store, delivery.stream.spider
        for sent in delivery.signals:
            try:
                self.handlers[sent.kind](Signal(sent, store, spider))
            except StopBatch as stop:
                receipt.stops.add(batch=sent.batch, reason=str(stop))
        if self.has("flush"):
            self.extension.flush()
        return receipt

    def handle(self, calls: pb.Calls) -> pb.Replies:
        return pb.Replies(replies=map(self._answer, calls.calls))

    def _answer(self, call: pb.Call) -> pb.Reply:
        try:
            if call.HasField("request"):
                return self._process_request(call)
            if call.HasField("page"):
                return _collect(getattr(self.extension, call.page.task.page or "parse")(Response(call.page)))
            if call.HasField("failure"):
                return _collect(self.extension.on_failure(Task._decode(call.failure.task), call.failure.error))
            return pb.Reply(items=[item if item.drop else self._process_item(item, call.origin) for item in call.items])
        except (Retry, Gone, Unavailable) as error:
            verdict = next(verdict for kind, verdict in _VERDICTS.items() if isinstance(error, kind))
            return pb.Reply(verdict=verdict, error=str(error) or type(error).__name__)
        except Exception as error:
            return pb.Reply(verdict=pb.Reply.ERROR, error=describe(error))

    def _process_request(self, call: pb.Call) -> pb.Reply:
        request = Request(call.request, call.origin)
        try:
            self.extension.process_request(request)
        except IgnoreRequest as ignored:
            call.request.skip = str(ignored) or "ignored by a plugin"
            return pb.Reply(request=call.request)
        return pb.Reply(request=request._encode())

    def _process_item(self, sent: pb.Item, origin: pb.Origin) -> pb.Item:
        item = Item(fields.loads(sent.fields), source=sent.source, key=list(sent.key))
        item.spider, item.page, item.url = origin.spider, sent.page, origin.url
        try:
            returned = self.extension.process_item(*((item, origin.spider) if self.passes_spider else (item,)))
        except DropItem as dropped:
            sent.drop = str(dropped) or "dropped by a plugin"
            return sent
        labelled = returned if isinstance(returned, Item) else item
        sent.fields, sent.source = fields.dumps(item if returned is None else returned), labelled.source
        sent.key[:] = labelled.key
        return sent

    def start(self) -> Iterator[pb.TaskChunk]:
        """Runs start_tasks on a thread of its own, so that a slow one holds no task back."""
        ready: queue.Queue[pb.Task | Exception | None] = queue.Queue(CHUNK_TASKS)
        unwanted = threading.Event()

        def produce() -> None:
            try:
                for task in self.extension.start_tasks():
                    if unwanted.is_set():
                        return
                    ready.put((Task(task) if isinstance(task, str) else task)._encode())
                ready.put(None)
            except Exception as error:
                ready.put(error)

        threading.Thread(target=produce, daemon=True).start()
        try:
            while True:
                chunk, entry = pb.TaskChunk(), ready.get()
                while isinstance(entry, pb.Task):
                    chunk.tasks.append(entry)
                    if ready.empty() or len(chunk.tasks) == CHUNK_TASKS:
                        break
                    entry = ready.get()
                yield chunk
                if entry is None:
                    return
                if isinstance(entry, Exception):
                    raise entry
        finally:
            unwanted.set()
            while not ready.empty():
                ready.get()


def _collect(output: Iterable[Any] | Mapping[str, Any] | Task | None) -> pb.Reply:
    reply = pb.Reply()
    for one in [output] if isinstance(output, (Mapping, Task)) else output or ():
        if isinstance(one, Task):
            reply.tasks.append(one._encode())
        elif isinstance(one, Item):
            reply.items.add(fields=fields.dumps(one), source=one.source, key=one.key)
        elif isinstance(one, Mapping):
            reply.items.add(fields=fields.dumps(one))
        elif one is not None:
            raise TypeError(f"a callback yields dicts and Tasks, not a {type(one).__name__}")
    return reply
