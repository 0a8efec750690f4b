import asyncio
import datetime
from dataclasses import dataclass

import scrapy
from itemloaders.processors import MapCompose, TakeFirst
from scrapy.http import JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider


class Product(scrapy.Item):
    name = scrapy.Field(output_processor=TakeFirst())
    price = scrapy.Field(input_processor=MapCompose(int), output_processor=TakeFirst())
    listed = scrapy.Field(output_processor=TakeFirst())


@dataclass
class Shelf:
    url: str
    day: datetime.date


class Catalogue(scrapy.Spider):
    name = "catalogue"
    allowed_domains = ["127.0.0.1"]

    def start_requests(self):
        yield scrapy.Request(f"{self.site}/list/1", meta={"shelf": Shelf("first", datetime.date(2027, 1, 4))})

    def parse(self, response):
        shelf = response.meta["shelf"]
        for link in response.css("a.product"):
            loader = ItemLoader(Product(), selector=link)
            loader.add_value("listed", shelf.day)
            yield response.follow(link, self.product, cb_kwargs={"item": loader.load_item()}, errback=self.lost)
        yield from response.follow_all(css="a.next, a.ad", meta={"shelf": shelf})

    async def product(self, response, item):
        await asyncio.sleep(0)
        loader = ItemLoader(item, response=response)
        loader.add_css("name", "h1::text")
        loader.add_css("price", ".price::text")
        self.crawler.stats.inc_value("products.seen")
        yield loader.load_item()

    def lost(self, failure):
        yield {"lost": failure.request.url, "status": failure.check(HttpError) and failure.value.response.status}


class Rules(CrawlSpider):
    name = "rules"
    allowed_domains = ["127.0.0.1"]
    rules = (
        Rule(LinkExtractor(allow="/list/"), "shelf", follow=True),
        Rule(LinkExtractor(allow="/p/|/old"), "product"),
    )

    def __init__(self, site, **options):
        super().__init__(start_urls=[f"{site}/list/1"], **options)

    def parse_start_url(self, response):
        return {"start": response.url}

    def shelf(self, response):
        return {"shelf": response.url}

    def product(self, response):
        yield {"name": response.css("h1::text").get()}
        if response.url.endswith("/p/2"):
            raise ValueError("after its item")


class Mapped(SitemapSpider):
    name = "mapped"
    sitemap_rules = [("/p/", "product")]

    def __init__(self, site, **options):
        super().__init__(**options)
        self.sitemap_urls = [f"{site}/sitemap.xml"]

    def product(self, response):
        return Product(name=response.css("h1::text").get())


class Forms(scrapy.Spider):
    name = "forms"

    async def start(self):
        yield scrapy.Request(f"{self.site}/search", self.search, cookies={"lang": "zh"})
        for number in range(3):
            yield JsonRequest(
                f"{self.site}/echo", self.echo, data={"q": "茶"}, dont_filter=True, cb_kwargs={"tag": number}
            )
        yield scrapy.Request(f"{self.site}/missing", self.status, meta={"handle_httpstatus_list": [404]})
        yield scrapy.Request(
            f"{self.site}/old", self.status, meta={"dont_redirect": True, "handle_httpstatus_all": True}
        )
        yield scrapy.Request(f"{self.site}/gbk", self.title)

    def search(self, response):
        loader = ItemLoader(Product(), response=response)
        loader.add_css("name", "button::text")
        yield scrapy.FormRequest.from_response(
            response, formdata={"q": "茶"}, callback=self.echo, cb_kwargs={"tag": "form"}
        )
        yield response.follow("/echo?a=1&b=2", self.echo, cb_kwargs={"tag": {"$pickle": "text"}})
        yield response.follow("/echo?b=2&a=1", self.echo, cb_kwargs={"tag": "a duplicate"})
        yield response.follow("/p/1", self.loaded, meta={"loader": loader})

    def echo(self, response, tag):
        yield {"tag": tag, "depth": response.meta.get("depth", 0), **response.json()}

    def loaded(self, response):
        return response.meta["loader"].load_item()

    def status(self, response):
        yield {"url": response.url, "status": response.status}

    def title(self, response):
        yield {"title": response.css("title::text").get()}
