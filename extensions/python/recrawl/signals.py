"""What a subscriber is told. extension.proto has each payload's fields."""

import datetime
from functools import cached_property
from typing import Any

from . import extension_pb2 as pb
from . import fields

# The attribute that holds each signal's payload.
PAYLOADS = {
    "spider_opened": "status",
    "spider_resumed": "status",
    "response_received": "response",
    "item_scraped": "item",
    "item_dropped": "item",
    "item_removed": "item",
    "spider_error": "task",
    "task_done": "task",
    "task_failed": "task",
    "progress": "status",
    "spider_closed": "status",
    "batch_accepted": "status",
    "slot_missed": "status",
}
KINDS = tuple(PAYLOADS)


class StopBatch(Exception):
    """Raised by a signal's method to stop that signal's batch."""


def _time(millis: int, utc_offset: int) -> datetime.datetime:
    zone = datetime.timezone(datetime.timedelta(seconds=utc_offset))
    return datetime.datetime.fromtimestamp(millis / 1000, zone)


def _optional_time(millis: int, utc_offset: int) -> datetime.datetime | None:
    return _time(millis, utc_offset) if millis else None


class ItemEvent:
    def __init__(self, sent: pb.ItemEvent) -> None:
        self._sent = sent
        self.source = sent.source
        self.key = sent.key
        self.url = sent.url
        self.page = sent.page
        self.kind = sent.kind
        self.change = sent.change
        self.reason = sent.reason

    @cached_property
    def fields(self) -> dict[str, Any]:
        return dict(fields.loads(self._sent.fields))


class TaskEvent:
    def __init__(self, sent: pb.TaskEvent) -> None:
        self.url = sent.url
        self.source = sent.source
        self.page = sent.page
        self.first = sent.first
        self.outcome = sent.outcome
        self.attempts = sent.attempts
        self.error = sent.error
        self.fields: dict[str, Any] = fields.loads(sent.fields)
        self.counters = dict(sent.counters)


class ResponseEvent:
    def __init__(self, sent: pb.ResponseEvent) -> None:
        self.url = sent.url
        self.source = sent.source
        self.status = sent.status
        self.bytes = sent.bytes
        self.seconds = sent.duration / 1e9
        self.unchanged = sent.unchanged


class Status:
    def __init__(self, sent: pb.Status, utc_offset: int) -> None:
        self.state = sent.state
        self.reason = sent.reason
        self.baseline = sent.baseline
        self.counts = sent.counts
        self.failed_checks = list(sent.failed_checks)
        self.empty_sources = list(sent.empty_sources)
        self.counters = dict(sent.counters)
        self.started = _optional_time(sent.started, utc_offset)
        self.slot = _optional_time(sent.slot, utc_offset)
        self.next_slot = _optional_time(sent.next_slot, utc_offset)
        self.estimated_finish = _optional_time(sent.estimated_finish, utc_offset)


class Signal:
    """A numbered fact about a batch. Read the one payload that its kind has."""

    def __init__(self, sent: pb.Signal, store: str, spider: str) -> None:
        self._sent = sent
        self.store = store
        self.spider = spider
        self.kind = sent.kind
        self.batch = sent.batch
        self.number = sent.number

    @property
    def time(self) -> datetime.datetime:
        """When it was committed, in the config's timezone."""
        return _time(self._sent.time, self._sent.utc_offset)

    @property
    def day(self) -> str:
        """The day that the report counts it under, such as "2027-01-04"."""
        return self.time.date().isoformat()

    @property
    def elapsed_seconds(self) -> float:
        return float(self._sent.elapsed) / 1e9

    @cached_property
    def item(self) -> ItemEvent:
        return ItemEvent(self._sent.item)

    @cached_property
    def task(self) -> TaskEvent:
        return TaskEvent(self._sent.task)

    @cached_property
    def response(self) -> ResponseEvent:
        return ResponseEvent(self._sent.response)

    @cached_property
    def status(self) -> Status:
        return Status(self._sent.status, self._sent.utc_offset)
