"""Write a recrawl plugin: a class with the methods that you need, passed to serve().

signals    a method named after each signal, such as item_scraped(self, signal)
items      process_item(self, item)
requests   process_request(self, request), process_response(self, request, response),
           process_error(self, request, error)
spider     start_tasks(self), parse(self, response), other callbacks, on_failure(self, task, error)
any        configure(self, settings), flush(self), close(self)
"""

from .counters import count
from .crawl import DropItem, Gone, IgnoreRequest, Item, Request, Response, Retry, Task, Unavailable, file
from .server import serve
from .signals import Signal, StopBatch

__all__ = [
    "DropItem",
    "Gone",
    "IgnoreRequest",
    "Item",
    "Request",
    "Response",
    "Retry",
    "Signal",
    "StopBatch",
    "Task",
    "Unavailable",
    "count",
    "file",
    "serve",
]
