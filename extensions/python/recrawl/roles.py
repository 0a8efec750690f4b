"""Answers the host's calls with the methods of the user's object."""

import difflib
import inspect
import logging
import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import counters, fields
from . import extension_pb2 as pb
from .crawl import DropItem, Gone, IgnoreRequest, Item, Request, Response, Retry, Task, Unavailable
from .signals import KINDS, Signal, StopBatch
from .start import task_chunks

# A name that is this close to one of _METHODS is taken for a typo.
_TYPO_SIMILARITY = 0.9

_METHODS = [*KINDS, "process_item", "process_request", "process_response", "process_error", "start_tasks", "on_failure"]
_VERDICTS = {Retry: pb.Reply.RETRY, Gone: pb.Reply.GONE, Unavailable: pb.Reply.UNAVAILABLE}


def describe(error: BaseException) -> str:
    """One line that names the error, and then its traceback."""
    text = f"{type(error).__name__}: {error}\n" + "".join(traceback.format_exception(error))
    return text.strip().encode(errors="replace").decode()


class Roles:
    """Wraps the user's object, with one method for each call of the protocol."""

    def __init__(self, extension: Any) -> None:
        self.extension = extension
        self.handlers = {kind: getattr(extension, kind) for kind in KINDS if self.has(kind)}
        # Scrapy's pipelines take the spider too.
        self.passes_spider = self.has("process_item") and len(inspect.signature(extension.process_item).parameters) > 1
        self._warn_of_typos()

    def _warn_of_typos(self) -> None:
        """Warns of a public method whose name is nearly that of one which the object lacks."""
        for name in dir(self.extension):
            if name.startswith("_"):
                continue
            for meant in difflib.get_close_matches(name, _METHODS, n=1, cutoff=_TYPO_SIMILARITY):
                if not self.has(meant) and self.has(name):
                    logging.warning("recrawl never calls %s; did you mean %s?", name, meant)

    def has(self, method: str) -> bool:
        return callable(getattr(self.extension, method, None))

    def configure(self, settings: pb.Settings) -> pb.Roles:
        keys = fields.loads(settings.json)
        if self.has("configure"):
            self.extension.configure(keys)
        elif keys:
            raise ValueError(f"unknown key {next(iter(keys))!r}: the plugin has no configure method")
        return pb.Roles(
            signals=bool(self.handlers),
            items=self.has("process_item"),
            requests=self.has("process_request"),
            spider=self.has("parse") or self.has("start_tasks"),
            failure_hook=self.has("on_failure"),
            version=str(getattr(self.extension, "version", "")),
            response_hook=self.has("process_response"),
            error_hook=self.has("process_error"),
            wants_text=True,
        )

    def close(self, nothing: pb.Nothing) -> pb.Nothing:
        if self.has("close"):
            self.extension.close()
        return nothing

    def subscribe(self, stream: pb.Stream) -> pb.Subscription:
        resumes = self.has("resume")
        position = self.extension.resume(stream.store, stream.spider) if resumes else 0
        return pb.Subscription(
            kinds=list(self.handlers),
            item_fields=getattr(self.extension, "item_fields", True),
            when_done=getattr(self.extension, "when_done", False),
            removed="item_removed" in self.handlers,
            resume=resumes,
            position=position,
        )

    def receive(self, delivery: pb.Delivery) -> pb.Receipt:
        receipt = pb.Receipt()
        store = delivery.stream.store
        spider = delivery.stream.spider
        for sent in delivery.signals:
            try:
                self.handlers[sent.kind](Signal(sent, store, spider))
            except StopBatch as stop:
                receipt.stops.add(batch=sent.batch, reason=str(stop))
        if self.has("flush"):
            self.extension.flush()
        return receipt

    def handle(self, calls: pb.Calls) -> pb.Replies:
        return pb.Replies(replies=map(self._answer_counting, calls.calls))

    def _answer_counting(self, call: pb.Call) -> pb.Reply:
        with counters.collecting() as counts:
            reply = self._answer(call)
        reply.counters.update(counts)
        return reply

    def _answer(self, call: pb.Call) -> pb.Reply:
        """Passes one call to the role that it is meant for. An error becomes that call's reply."""
        try:
            if call.HasField("attempt"):
                return pb.Reply(ruling=self.rule(call.attempt, call.origin))
            if call.HasField("request"):
                return self.process_request(call)
            if call.HasField("page"):
                return self.parse(call.page)
            if call.HasField("failure"):
                output = self.extension.on_failure(Task._decode(call.failure.task), call.failure.error)
                return collect(output)
            items = [item if item.drop else self.process_item(item, call.origin) for item in call.items]
            return pb.Reply(items=items)
        except (Retry, Gone, Unavailable) as error:
            verdict = next(verdict for kind, verdict in _VERDICTS.items() if isinstance(error, kind))
            return pb.Reply(verdict=verdict, error=str(error) or type(error).__name__)
        except Exception as error:
            return pb.Reply(verdict=pb.Reply.ERROR, error=describe(error))

    def parse(self, page: pb.Page) -> pb.Reply:
        callback = getattr(self.extension, page.task.page or "parse")
        return collect(callback(Response(page)))

    def process_request(self, call: pb.Call) -> pb.Reply:
        request = Request(call.request, call.origin)
        try:
            self.extension.process_request(request)
        except IgnoreRequest as ignored:
            call.request.skip = str(ignored) or "ignored by a plugin"
            return pb.Reply(request=call.request)
        return pb.Reply(request=request._encode())

    def rule(self, attempt: pb.Attempt, origin: pb.Origin) -> pb.Ruling:
        request = Request(attempt.request, origin)
        try:
            if not attempt.HasField("answer"):
                self.extension.process_error(request, attempt.error)
                return pb.Ruling()
            response = Response(attempt.answer)
            self.extension.process_response(request, response)
            return pb.Ruling(accept=response.accepted)
        except Retry as retry:
            reason = str(retry) or "a plugin refused the answer"
            return pb.Ruling(retry=reason, set_proxy_aside=retry.proxy, set_account_aside=retry.account)
        except IgnoreRequest as ignored:
            return pb.Ruling(skip=str(ignored) or "ignored by a plugin")

    def process_item(self, sent: pb.Item, origin: pb.Origin) -> pb.Item:
        item = Item(fields.loads(sent.fields), source=sent.source, key=list(sent.key))
        item.spider = origin.spider
        item.page = sent.page
        item.url = origin.url
        try:
            if self.passes_spider:
                returned = self.extension.process_item(item, origin.spider)
            else:
                returned = self.extension.process_item(item)
        except DropItem as dropped:
            sent.drop = str(dropped) or "dropped by a plugin"
            return sent
        if returned is None:
            returned = item
        sent.fields = fields.dumps(returned)
        # A plain dict has no source or key, so those of the item that was passed in hold.
        identified = returned if isinstance(returned, Item) else item
        sent.source = identified.source
        sent.key[:] = identified.key
        return sent

    def start(self) -> Iterator[pb.TaskChunk]:
        return task_chunks(self.extension.start_tasks)


def collect(output: Iterable[Any] | Mapping[str, Any] | Task | None) -> pb.Reply:
    """Sorts what a callback returned or yielded into tasks and items."""
    outputs = [output] if isinstance(output, (Mapping, Task)) else output
    reply = pb.Reply()
    for one in outputs or ():
        if isinstance(one, Task):
            reply.tasks.append(one._encode())
        elif isinstance(one, Item):
            reply.items.add(fields=fields.dumps(one), source=one.source, key=one.key)
        elif isinstance(one, Mapping):
            reply.items.add(fields=fields.dumps(one))
        elif one is not None:
            raise TypeError(f"a callback yields dicts and Tasks, not a {type(one).__name__}")
    return reply
