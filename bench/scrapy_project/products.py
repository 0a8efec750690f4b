"""A Scrapy project in one module, which runs unchanged under Scrapy and under recrawl."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import scrapy
from scrapy.http import Response

SPIDER_MODULES = ["products"]
CONCURRENT_REQUESTS = 64
CONCURRENT_REQUESTS_PER_DOMAIN = 64
LOG_LEVEL = "WARNING"
TELNETCONSOLE_ENABLED = False


class Products(scrapy.Spider):  # type: ignore[misc]
    name = "s"
    version = "1"

    async def start(self) -> AsyncIterator[Any]:
        for number in range(1, int(self.count) + 1):
            yield scrapy.Request(f"{self.origin}/p/{number}")

    def parse(self, response: Response) -> Iterator[dict[str, Any]]:
        product = response.css("article.product")
        yield {
            "sku": product.attrib["data-sku"],
            "name": product.css("h1::text").get(),
            "price": product.css("p.price::text").get(),
            "brand": product.css("a.brand::text").get(),
            "stock": product.css("span.stock::text").get(),
        }
