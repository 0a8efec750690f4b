from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Attempt(_message.Message):
    __slots__ = ["answer", "error", "request"]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    answer: Page
    error: str
    request: Request
    def __init__(self, request: _Optional[_Union[Request, _Mapping]] = ..., answer: _Optional[_Union[Page, _Mapping]] = ..., error: _Optional[str] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ["attempt", "failure", "items", "origin", "page", "request"]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    attempt: Attempt
    failure: Failure
    items: _containers.RepeatedCompositeFieldContainer[Item]
    origin: Origin
    page: Page
    request: Request
    def __init__(self, origin: _Optional[_Union[Origin, _Mapping]] = ..., items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ..., request: _Optional[_Union[Request, _Mapping]] = ..., page: _Optional[_Union[Page, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., attempt: _Optional[_Union[Attempt, _Mapping]] = ...) -> None: ...

class Calls(_message.Message):
    __slots__ = ["calls"]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[Call]
    def __init__(self, calls: _Optional[_Iterable[_Union[Call, _Mapping]]] = ...) -> None: ...

class Counts(_message.Message):
    __slots__ = ["added", "bytes", "changed", "done", "dropped", "failed", "gone", "items", "skipped", "tasks", "unchanged_pages"]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    GONE_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_PAGES_FIELD_NUMBER: _ClassVar[int]
    added: int
    bytes: int
    changed: int
    done: int
    dropped: int
    failed: int
    gone: int
    items: int
    skipped: int
    tasks: int
    unchanged_pages: int
    def __init__(self, tasks: _Optional[int] = ..., done: _Optional[int] = ..., failed: _Optional[int] = ..., gone: _Optional[int] = ..., skipped: _Optional[int] = ..., items: _Optional[int] = ..., added: _Optional[int] = ..., changed: _Optional[int] = ..., dropped: _Optional[int] = ..., unchanged_pages: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...

class Delivery(_message.Message):
    __slots__ = ["after", "publication", "signals", "stream", "through"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    PUBLICATION_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    THROUGH_FIELD_NUMBER: _ClassVar[int]
    after: int
    publication: Publication
    signals: _containers.RepeatedCompositeFieldContainer[Signal]
    stream: Stream
    through: int
    def __init__(self, stream: _Optional[_Union[Stream, _Mapping]] = ..., after: _Optional[int] = ..., through: _Optional[int] = ..., signals: _Optional[_Iterable[_Union[Signal, _Mapping]]] = ..., publication: _Optional[_Union[Publication, _Mapping]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ["answer", "error", "kind", "task"]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    answer: Page
    error: str
    kind: str
    task: Task
    def __init__(self, task: _Optional[_Union[Task, _Mapping]] = ..., error: _Optional[str] = ..., answer: _Optional[_Union[Page, _Mapping]] = ..., kind: _Optional[str] = ...) -> None: ...

class Header(_message.Message):
    __slots__ = ["name", "value"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: bytes
    def __init__(self, name: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class Item(_message.Message):
    __slots__ = ["drop", "fields", "ignore", "key", "page", "place", "position", "source"]
    DROP_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    drop: str
    fields: str
    ignore: _containers.RepeatedScalarFieldContainer[str]
    key: _containers.RepeatedScalarFieldContainer[str]
    page: str
    place: str
    position: int
    source: str
    def __init__(self, fields: _Optional[str] = ..., source: _Optional[str] = ..., key: _Optional[_Iterable[str]] = ..., ignore: _Optional[_Iterable[str]] = ..., drop: _Optional[str] = ..., page: _Optional[str] = ..., place: _Optional[str] = ..., position: _Optional[int] = ...) -> None: ...

class ItemEvent(_message.Message):
    __slots__ = ["change", "fields", "key", "kind", "page", "reason", "size", "source", "url", "version"]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    change: str
    fields: str
    key: str
    kind: str
    page: str
    reason: str
    size: int
    source: str
    url: str
    version: int
    def __init__(self, source: _Optional[str] = ..., kind: _Optional[str] = ..., key: _Optional[str] = ..., page: _Optional[str] = ..., url: _Optional[str] = ..., change: _Optional[str] = ..., reason: _Optional[str] = ..., version: _Optional[int] = ..., size: _Optional[int] = ..., fields: _Optional[str] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ["detail", "field", "problem"]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    detail: str
    field: str
    problem: str
    def __init__(self, field: _Optional[str] = ..., problem: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class Nothing(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Origin(_message.Message):
    __slots__ = ["batch", "fields", "page", "spider", "state", "url"]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    SPIDER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    batch: int
    fields: str
    page: str
    spider: str
    state: str
    url: str
    def __init__(self, spider: _Optional[str] = ..., batch: _Optional[int] = ..., url: _Optional[str] = ..., page: _Optional[str] = ..., fields: _Optional[str] = ..., state: _Optional[str] = ...) -> None: ...

class Page(_message.Message):
    __slots__ = ["body", "encoding", "headers", "status", "task", "text", "text_error", "url"]
    BODY_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TEXT_ERROR_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    body: bytes
    encoding: str
    headers: _containers.RepeatedCompositeFieldContainer[Header]
    status: int
    task: Task
    text: str
    text_error: str
    url: str
    def __init__(self, task: _Optional[_Union[Task, _Mapping]] = ..., url: _Optional[str] = ..., status: _Optional[int] = ..., headers: _Optional[_Iterable[_Union[Header, _Mapping]]] = ..., body: _Optional[bytes] = ..., encoding: _Optional[str] = ..., text: _Optional[str] = ..., text_error: _Optional[str] = ...) -> None: ...

class Publication(_message.Message):
    __slots__ = ["last", "offset", "time", "whole"]
    LAST_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WHOLE_FIELD_NUMBER: _ClassVar[int]
    last: bool
    offset: int
    time: int
    whole: bool
    def __init__(self, time: _Optional[int] = ..., whole: bool = ..., offset: _Optional[int] = ..., last: bool = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ["rejections", "stops"]
    REJECTIONS_FIELD_NUMBER: _ClassVar[int]
    STOPS_FIELD_NUMBER: _ClassVar[int]
    rejections: _containers.RepeatedScalarFieldContainer[str]
    stops: _containers.RepeatedCompositeFieldContainer[Stop]
    def __init__(self, stops: _Optional[_Iterable[_Union[Stop, _Mapping]]] = ..., rejections: _Optional[_Iterable[str]] = ...) -> None: ...

class Replies(_message.Message):
    __slots__ = ["replies"]
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    def __init__(self, replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ["counters", "error", "items", "notes", "request", "rescued", "ruling", "stop", "tasks", "transient", "verdict"]
    class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class CountersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    COUNTERS_FIELD_NUMBER: _ClassVar[int]
    ERROR: Reply.Verdict
    ERROR_FIELD_NUMBER: _ClassVar[int]
    GONE: Reply.Verdict
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OK: Reply.Verdict
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    RESCUED_FIELD_NUMBER: _ClassVar[int]
    RETRY: Reply.Verdict
    RULING_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    TRANSIENT_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE: Reply.Verdict
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    counters: _containers.ScalarMap[str, int]
    error: str
    items: _containers.RepeatedCompositeFieldContainer[Item]
    notes: _containers.RepeatedCompositeFieldContainer[Note]
    request: Request
    rescued: bool
    ruling: Ruling
    stop: str
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    transient: bool
    verdict: Reply.Verdict
    def __init__(self, verdict: _Optional[_Union[Reply.Verdict, str]] = ..., error: _Optional[str] = ..., items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ..., request: _Optional[_Union[Request, _Mapping]] = ..., tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., notes: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., transient: bool = ..., counters: _Optional[_Mapping[str, int]] = ..., ruling: _Optional[_Union[Ruling, _Mapping]] = ..., rescued: bool = ..., stop: _Optional[str] = ...) -> None: ...

class Request(_message.Message):
    __slots__ = ["attempt", "body", "headers", "method", "proxy", "skip", "url"]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PROXY_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    body: bytes
    headers: _containers.RepeatedCompositeFieldContainer[Header]
    method: str
    proxy: str
    skip: str
    url: str
    def __init__(self, method: _Optional[str] = ..., url: _Optional[str] = ..., headers: _Optional[_Iterable[_Union[Header, _Mapping]]] = ..., body: _Optional[bytes] = ..., attempt: _Optional[int] = ..., proxy: _Optional[str] = ..., skip: _Optional[str] = ...) -> None: ...

class ResponseEvent(_message.Message):
    __slots__ = ["bytes", "duration", "source", "status", "unchanged", "url"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    duration: int
    source: str
    status: int
    unchanged: bool
    url: str
    def __init__(self, url: _Optional[str] = ..., source: _Optional[str] = ..., status: _Optional[int] = ..., bytes: _Optional[int] = ..., duration: _Optional[int] = ..., unchanged: bool = ...) -> None: ...

class Roles(_message.Message):
    __slots__ = ["error_hook", "failure_hook", "items", "requests", "response_hook", "signals", "spider", "version", "wants_text"]
    ERROR_HOOK_FIELD_NUMBER: _ClassVar[int]
    FAILURE_HOOK_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_HOOK_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    SPIDER_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WANTS_TEXT_FIELD_NUMBER: _ClassVar[int]
    error_hook: bool
    failure_hook: bool
    items: bool
    requests: bool
    response_hook: bool
    signals: bool
    spider: bool
    version: str
    wants_text: bool
    def __init__(self, signals: bool = ..., items: bool = ..., requests: bool = ..., spider: bool = ..., failure_hook: bool = ..., version: _Optional[str] = ..., wants_text: bool = ..., response_hook: bool = ..., error_hook: bool = ...) -> None: ...

class Ruling(_message.Message):
    __slots__ = ["accept", "retry", "set_account_aside", "set_proxy_aside", "skip"]
    ACCEPT_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    SET_ACCOUNT_ASIDE_FIELD_NUMBER: _ClassVar[int]
    SET_PROXY_ASIDE_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    accept: bool
    retry: str
    set_account_aside: bool
    set_proxy_aside: bool
    skip: str
    def __init__(self, accept: bool = ..., retry: _Optional[str] = ..., skip: _Optional[str] = ..., set_proxy_aside: bool = ..., set_account_aside: bool = ...) -> None: ...

class Settings(_message.Message):
    __slots__ = ["json", "name", "process", "timezone"]
    JSON_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROCESS_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    json: str
    name: str
    process: int
    timezone: str
    def __init__(self, name: _Optional[str] = ..., json: _Optional[str] = ..., timezone: _Optional[str] = ..., process: _Optional[int] = ...) -> None: ...

class Signal(_message.Message):
    __slots__ = ["batch", "elapsed", "item", "kind", "number", "response", "status", "task", "time", "utc_offset"]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    ELAPSED_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    UTC_OFFSET_FIELD_NUMBER: _ClassVar[int]
    batch: int
    elapsed: int
    item: ItemEvent
    kind: str
    number: int
    response: ResponseEvent
    status: Status
    task: TaskEvent
    time: int
    utc_offset: int
    def __init__(self, kind: _Optional[str] = ..., batch: _Optional[int] = ..., number: _Optional[int] = ..., time: _Optional[int] = ..., elapsed: _Optional[int] = ..., status: _Optional[_Union[Status, _Mapping]] = ..., response: _Optional[_Union[ResponseEvent, _Mapping]] = ..., item: _Optional[_Union[ItemEvent, _Mapping]] = ..., task: _Optional[_Union[TaskEvent, _Mapping]] = ..., utc_offset: _Optional[int] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ["baseline", "counters", "counts", "empty_sources", "estimated_finish", "failed_checks", "given_up", "next_slot", "passed_on_from", "reason", "slot", "started", "state"]
    class CountersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    COUNTERS_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    EMPTY_SOURCES_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_FINISH_FIELD_NUMBER: _ClassVar[int]
    FAILED_CHECKS_FIELD_NUMBER: _ClassVar[int]
    GIVEN_UP_FIELD_NUMBER: _ClassVar[int]
    NEXT_SLOT_FIELD_NUMBER: _ClassVar[int]
    PASSED_ON_FROM_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    baseline: int
    counters: _containers.ScalarMap[str, int]
    counts: Counts
    empty_sources: _containers.RepeatedScalarFieldContainer[str]
    estimated_finish: int
    failed_checks: _containers.RepeatedScalarFieldContainer[str]
    given_up: int
    next_slot: int
    passed_on_from: int
    reason: str
    slot: int
    started: int
    state: str
    def __init__(self, state: _Optional[str] = ..., reason: _Optional[str] = ..., slot: _Optional[int] = ..., baseline: _Optional[int] = ..., counts: _Optional[_Union[Counts, _Mapping]] = ..., estimated_finish: _Optional[int] = ..., next_slot: _Optional[int] = ..., failed_checks: _Optional[_Iterable[str]] = ..., empty_sources: _Optional[_Iterable[str]] = ..., passed_on_from: _Optional[int] = ..., given_up: _Optional[int] = ..., counters: _Optional[_Mapping[str, int]] = ..., started: _Optional[int] = ...) -> None: ...

class Stop(_message.Message):
    __slots__ = ["batch", "reason"]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    batch: int
    reason: str
    def __init__(self, batch: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class Stream(_message.Message):
    __slots__ = ["former_names", "spider", "store"]
    FORMER_NAMES_FIELD_NUMBER: _ClassVar[int]
    SPIDER_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    former_names: str
    spider: str
    store: str
    def __init__(self, store: _Optional[str] = ..., spider: _Optional[str] = ..., former_names: _Optional[str] = ...) -> None: ...

class Subscription(_message.Message):
    __slots__ = ["item_fields", "kinds", "mirror", "mirrored", "position", "recounts", "removed", "resume", "when_done"]
    ITEM_FIELDS_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    MIRRORED_FIELD_NUMBER: _ClassVar[int]
    MIRROR_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    RECOUNTS_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    WHEN_DONE_FIELD_NUMBER: _ClassVar[int]
    item_fields: bool
    kinds: _containers.RepeatedScalarFieldContainer[str]
    mirror: bool
    mirrored: int
    position: int
    recounts: bool
    removed: bool
    resume: bool
    when_done: bool
    def __init__(self, kinds: _Optional[_Iterable[str]] = ..., item_fields: bool = ..., when_done: bool = ..., removed: bool = ..., resume: bool = ..., position: _Optional[int] = ..., recounts: bool = ..., mirror: bool = ..., mirrored: _Optional[int] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ["body", "fields", "fresh_for", "headers", "identity", "incidental", "invalid", "listing", "method", "page", "partial", "priority", "referer", "render", "row", "stamp", "state", "untrusted", "url", "wait_for"]
    class HeadersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    BODY_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    FRESH_FOR_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    INCIDENTAL_FIELD_NUMBER: _ClassVar[int]
    INVALID_FIELD_NUMBER: _ClassVar[int]
    LISTING_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    REFERER_FIELD_NUMBER: _ClassVar[int]
    RENDER_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    STAMP_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_FIELD_NUMBER: _ClassVar[int]
    body: bytes
    fields: str
    fresh_for: int
    headers: _containers.ScalarMap[str, str]
    identity: str
    incidental: _containers.RepeatedScalarFieldContainer[str]
    invalid: str
    listing: bool
    method: str
    page: str
    partial: Item
    priority: int
    referer: str
    render: bool
    row: str
    stamp: str
    state: str
    untrusted: bool
    url: str
    wait_for: str
    def __init__(self, url: _Optional[str] = ..., method: _Optional[str] = ..., body: _Optional[bytes] = ..., headers: _Optional[_Mapping[str, str]] = ..., page: _Optional[str] = ..., fields: _Optional[str] = ..., priority: _Optional[int] = ..., partial: _Optional[_Union[Item, _Mapping]] = ..., state: _Optional[str] = ..., stamp: _Optional[str] = ..., fresh_for: _Optional[int] = ..., listing: bool = ..., render: bool = ..., wait_for: _Optional[str] = ..., row: _Optional[str] = ..., invalid: _Optional[str] = ..., incidental: _Optional[_Iterable[str]] = ..., untrusted: bool = ..., identity: _Optional[str] = ..., referer: _Optional[str] = ...) -> None: ...

class TaskChunk(_message.Message):
    __slots__ = ["flush", "tasks"]
    FLUSH_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    flush: bool
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    def __init__(self, tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., flush: bool = ...) -> None: ...

class TaskEvent(_message.Message):
    __slots__ = ["attempts", "counters", "error", "fields", "first", "outcome", "page", "retried_source", "retried_time", "source", "url"]
    class CountersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    COUNTERS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    RETRIED_SOURCE_FIELD_NUMBER: _ClassVar[int]
    RETRIED_TIME_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    attempts: int
    counters: _containers.ScalarMap[str, int]
    error: str
    fields: str
    first: bool
    outcome: str
    page: str
    retried_source: str
    retried_time: int
    source: str
    url: str
    def __init__(self, url: _Optional[str] = ..., source: _Optional[str] = ..., page: _Optional[str] = ..., fields: _Optional[str] = ..., outcome: _Optional[str] = ..., attempts: _Optional[int] = ..., error: _Optional[str] = ..., first: bool = ..., retried_time: _Optional[int] = ..., retried_source: _Optional[str] = ..., counters: _Optional[_Mapping[str, int]] = ...) -> None: ...
