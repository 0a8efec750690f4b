"""Counts the items of each source, and prints the counts when a batch closes."""

from collections import Counter

import recrawl


class CountBySource:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def item_scraped(self, signal: recrawl.Signal) -> None:
        self.counts[signal.item.source] += 1

    def spider_closed(self, signal: recrawl.Signal) -> None:
        for source, count in sorted(self.counts.items()):
            print(f"{source}: {count}")
        self.counts.clear()


recrawl.serve(CountBySource())
