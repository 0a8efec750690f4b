"""A Python plugin in the role that its argument names: signals, items or spider."""

import sys
from typing import Any

import recrawl


class Signals:
    """Counts every signal, and prints the count when a batch closes."""

    count = 0

    def response_received(self, signal: recrawl.Signal) -> None:
        self.count += signal.response.status == 200

    def item_scraped(self, signal: recrawl.Signal) -> None:
        self.count += "sku" in signal.item.fields

    def task_done(self, signal: recrawl.Signal) -> None:
        self.count += signal.task.outcome == "done"

    def spider_closed(self, signal: recrawl.Signal) -> None:
        print("counted", self.count)


class Items:
    def process_item(self, item: recrawl.Item) -> None:
        item["currency"] = "CNY"


class Spider:
    def parse(self, response: recrawl.Response) -> dict[str, Any]:
        product = response.css("article.product")
        selectors = {"name": "h1", "price": "p.price", "brand": "a.brand", "stock": "span.stock"}
        return {"sku": product.attrib["data-sku"]} | {f: product.css(s + "::text").get() for f, s in selectors.items()}


recrawl.serve({"signals": Signals, "items": Items, "spider": Spider}[sys.argv[1]])
