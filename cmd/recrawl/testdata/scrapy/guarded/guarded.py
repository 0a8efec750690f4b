"""A project in one module, which is its settings too."""

import json
from pathlib import Path

import scrapy
from scrapy import signals
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse

SPIDER_MODULES = ["guarded"]
DOWNLOADER_MIDDLEWARES = {"guarded.Guard": 543}
SPIDER_MIDDLEWARES = {"guarded.Stamp": 543}
EXTENSIONS = {"guarded.Report": 500}
AUTOTHROTTLE_ENABLED = True
AUTOTHROTTLE_START_DELAY = 0
LOG_LEVEL = "CRITICAL"
TELNETCONSOLE_ENABLED = False


class Guard:
    def process_request(self, request, spider):
        if request.url.endswith("/forbidden"):
            raise IgnoreRequest("not ours")
        if request.url.endswith("/local"):
            return HtmlResponse(request.url, body=b"<h1>made here</h1>")
        request.meta["signed"] = True
        request.headers["X-Try"] = str(request.meta.get("retry_times", 0))
        return None

    def process_response(self, request, response, spider):
        if b"captcha" in response.body:
            spider.crawler.stats.inc_value("captchas")
            return get_retry_request(request, spider=spider, reason="captcha")
        return response

    def process_exception(self, request, exception, spider):
        if request.url.endswith("/hangup"):
            return HtmlResponse(request.url, body=b"<h1>stand-in</h1>")
        return None


class Stamp:
    async def process_spider_output(self, response, result):
        async for output in result:
            yield {**output, "stamped": True} if isinstance(output, dict) else output


class Report:
    @classmethod
    def from_crawler(cls, crawler):
        report = cls()
        report.stats = crawler.stats
        crawler.signals.connect(report.closed, signals.spider_closed)
        return report

    def closed(self, spider, reason):
        Path("stats.json").write_text(json.dumps(self.stats.get_stats(), default=str))


class Guarded(scrapy.Spider):
    name = "guarded"

    async def start(self):
        for path in ("p/1", "captcha", "forbidden", "local", "hangup", "broken"):
            yield scrapy.Request(f"{self.site}/{path}", errback=self.lost)

    def parse(self, response):
        yield {"name": response.css("h1::text").get(), "signed": response.meta.get("signed")}

    def lost(self, failure):
        yield {"lost": failure.request.url, "type": failure.type.__name__}


class Closing(scrapy.Spider):
    name = "closing"

    async def start(self):
        yield scrapy.Request(f"{self.site}/p/1")

    def parse(self, response):
        yield {"url": response.url}
        yield response.follow("/p/2")
        raise CloseSpider("enough")
