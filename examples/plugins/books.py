"""A spider as a Scrapy user would write it, with parsel's selectors."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import recrawl


class Books:
    version = "1"  # while it stays the same, unchanged pages are not parsed again

    def configure(self, settings: dict[str, Any]) -> None:
        self.shop = settings["shop"]

    def start_tasks(self) -> Iterator[str]:
        yield f"{self.shop}/list/1"

    def parse(self, response: recrawl.Response) -> Iterator[recrawl.Task]:
        for link in response.css("a.item"):
            yield response.follow(link, self.parse_book, fields={"name": link.css("::text").get()})
        for link in response.css("a.next"):
            yield response.follow(link)

    def parse_book(self, response: recrawl.Response) -> Iterator[dict[str, Any]]:
        yield {
            "sku": response.css("article::attr(data-sku)").get(),
            "name": response.fields["name"],
            "supplier": response.css(".supplier::text").get(),
            "price": Decimal(response.css(".price::text").re_first(r"[\d.]+")),
        }


recrawl.serve(Books())
