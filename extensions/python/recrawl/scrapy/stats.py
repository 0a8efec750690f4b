"""A stats collector whose increments are committed with their page."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from .. import counters


class CountingStats:
    """Is mixed into the project's STATS_CLASS."""

    # Scrapy's own looks for a deprecated argument on each use, which is slow.
    __getattribute__ = object.__getattribute__

    def __init__(self, crawler: Any) -> None:
        super().__init__(crawler)  # type: ignore[call-arg]
        self._base: Any = super()
        # What this process has counted with pages, committed or not.
        self._with_pages: Counter[str] = Counter()

    def inc_value(self, key: str, count: Any = 1, start: Any = 0, spider: Any = None) -> None:
        self._base.inc_value(key, count, start)
        if isinstance(count, int) and counters.add(str(key), count):
            self._with_pages[key] += count

    def settle(self, totals: Mapping[str, int]) -> None:
        """Puts the batch's totals in place of what this process has counted with pages."""
        for key in {*totals, *self._with_pages}:
            self._base.inc_value(key, totals.get(key, 0) - self._with_pages[key])
        self._with_pages = Counter(totals)


def counting(stats_class: type) -> type:
    return type(stats_class.__name__, (CountingStats, stats_class), {})
