"""The user's own counters, which are committed with their page."""

import operator
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_counts: ContextVar[dict[str, int] | None] = ContextVar("counts", default=None)


def count(name: str, n: int = 1) -> None:
    """Adds to a counter, from a spider's callback, a pipeline or a method of the requests role."""
    if not add(str(name), operator.index(n)):
        warnings.warn("recrawl.count counts only while a page is being handled", stacklevel=2)


def add(name: str, n: int) -> bool:
    """Is like count, and reports whether there was a page to count it with."""
    counts = _counts.get()
    if counts is not None:
        counts[name] = counts.get(name, 0) + n
    return counts is not None


@contextmanager
def collecting() -> Iterator[dict[str, int]]:
    """Gives the dict that takes the counts of one call."""
    counts: dict[str, int] = {}
    token = _counts.set(counts)
    try:
        yield counts
    finally:
        _counts.reset(token)
