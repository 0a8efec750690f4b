"""A Python plugin in the role that its argument names: signals, items or spider."""

import sys
from typing import Any

import recrawl


class Signals:
    """Counts every signal, and prints the count when a batch closes."""

    count = 0

    def response_received(self, signal: recrawl.Signal) -> None:
        if signal.response.status == 200:
            self.count += 1

    def item_scraped(self, signal: recrawl.Signal) -> None:
        if "sku" in signal.item.fields:
            self.count += 1

    def task_done(self, signal: recrawl.Signal) -> None:
        if signal.task.outcome == "done":
            self.count += 1

    def spider_closed(self, signal: recrawl.Signal) -> None:
        print("counted", self.count)


class Items:
    def process_item(self, item: recrawl.Item) -> None:
        item["currency"] = "CNY"


class Spider:
    def parse(self, response: recrawl.Response) -> dict[str, Any]:
        product = response.css("article.product")
        selectors = {"name": "h1", "price": "p.price", "brand": "a.brand", "stock": "span.stock"}
        item = {"sku": product.attrib["data-sku"]}
        for field, selector in selectors.items():
            item[field] = product.css(selector + "::text").get()
        return item


recrawl.serve({"signals": Signals, "items": Items, "spider": Spider}[sys.argv[1]])
