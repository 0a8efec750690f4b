"""The Scrapy peer. It reads URLs from standard input and prints an item for each page."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response


class Products(scrapy.Spider):  # type: ignore[misc]
    name = "products"

    def parse(self, response: Response) -> Iterator[dict[str, Any]]:
        product = response.css("article.product")
        item = {
            "sku": product.attrib["data-sku"],
            "name": product.css("h1::text").get(),
            "price": product.css("p.price::text").get(),
            "brand": product.css("a.brand::text").get(),
            "stock": product.css("span.stock::text").get(),
        }
        print(json.dumps(item))
        yield item


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
        "LOG_LEVEL": "WARNING",
        "TELNETCONSOLE_ENABLED": False,
    }
)
process.crawl(Products, start_urls=sys.stdin.read().split())
process.start()
