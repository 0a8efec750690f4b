"""Says which of Scrapy's built-in components recrawl replaces, and finds the project's own."""

from typing import Any

from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

RETRY = "scrapy.downloadermiddlewares.retry.RetryMiddleware"
FEEDS = "scrapy.extensions.feedexport.FeedExporter"

REPLACED = {
    "DOWNLOADER_MIDDLEWARES": [
        "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware",
        "scrapy.downloadermiddlewares.downloadtimeout.DownloadTimeoutMiddleware",
        "scrapy.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware",
        "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware",
        "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware",
        "scrapy.downloadermiddlewares.cookies.CookiesMiddleware",
        "scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware",
        "scrapy.downloadermiddlewares.stats.DownloaderStats",
        "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware",
    ],
    "SPIDER_MIDDLEWARES": ["scrapy.spidermiddlewares.referer.RefererMiddleware"],
    "EXTENSIONS": [
        "scrapy.extensions.logcount.LogCount",
        "scrapy.extensions.telnet.TelnetConsole",
        "scrapy.extensions.memusage.MemoryUsage",
        "scrapy.extensions.memdebug.MemoryDebugger",
        "scrapy.extensions.logstats.LogStats",
        "scrapy.extensions.spiderstate.SpiderState",
        "scrapy.extensions.throttle.AutoThrottle",
    ],
}


def enabled(settings: Any, name: str) -> list[Any]:
    """The paths or classes that a setting such as EXTENSIONS turns on."""
    return list(build_component_list(settings.getwithbase(name)))


def own(settings: Any, name: str) -> list[Any]:
    """The classes among those that are not Scrapy's defaults."""
    return [load_object(path) for path in enabled(settings, name) if path not in settings[f"{name}_BASE"]]


def disable(settings: Any, name: str, paths: list[Any]) -> None:
    for path in paths:
        settings[name].set(path, None, priority="cmdline")


def judges_answers(settings: Any) -> bool:
    """Reports whether the project has a middleware that must see each attempt. Scrapy then does the retrying."""
    hooks = ("process_response", "process_exception")
    return any(hasattr(one, hook) for one in own(settings, "DOWNLOADER_MIDDLEWARES") for hook in hooks)
