"""Tells the host what a project's spiders need: their defaults, and what will not work."""

import importlib
import inspect
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from scrapy.crawler import Crawler
from scrapy.pipelines.media import MediaPipeline
from scrapy.settings import default_settings

from . import components
from .messages import as_text
from .project import REACTOR, Project, summary, version_of

_KINDS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS")

# The first pattern that matches a setting's name says why it has no effect. Scrapy itself heeds the others.
_UNHEEDED = {
    r"AUTOTHROTTLE_ENABLED": "recrawl slows down by 429 and 503, and not by latency; set rate",
    r"HTTPCACHE_ENABLED": "recrawl keeps pages for reparse, and asks the site in each batch",
    r"JOBDIR|SCHEDULER.*|DUPEFILTER_CLASS": "recrawl has its own queue; REQUEST_FINGERPRINTER_CLASS works",
    r"COOKIES_(ENABLED|DEBUG)": "recrawl always keeps cookies",
    r"REFERER_ENABLED|REFERRER_POLICY": "recrawl sends Referer as a browser does",
    r"DOWNLOADER|DOWNLOADER_(CLIENT|HTTP).*|DOWNLOAD_(WARNSIZE|FAIL_ON_DATALOSS)|DNS.*|COMPRESSION_ENABLED|"
    r"HTTPPROXY_.*|ROBOTSTXT_(PARSER|USER_AGENT)|RANDOMIZE_DOWNLOAD_DELAY": "recrawl does the fetching",
    r"CONCURRENT_ITEMS|SCRAPER_SLOT_MAX_ACTIVE_SIZE|ITEM_PROCESSOR": "a page's items pass the pipelines one by one",
    r"LOG_(?!LEVEL).*|LOGSTATS_INTERVAL": "the project's log goes to recrawl's",
    r"MEMUSAGE_(LIMIT_MB|WARNING_MB|NOTIFY_MAIL)|MEMDEBUG_.*": "that extension is off",
    r"TELNETCONSOLE_(HOST|PORT|USERNAME|PASSWORD)": "that extension is off",
}

# What a pattern in the source of a spider or a component means.
_IN_SOURCE = {
    r"signals\.(spider_idle|scheduler_empty|request_dropped|request_reached_downloader|request_left_downloader|"
    r"response_downloaded|bytes_received|headers_received)\b": "that signal is never sent",
    r"engine\.(download\w*|slot|pause|unpause|stop\w*)\b": "recrawl's engine lacks it",
    r"""["'](cookiejar|dont_merge_cookies)["']""": "a spider has one cookie jar; login.accounts gives several",
    r"""["'](download_timeout|download_maxsize|download_slot|download_latency|bindaddress|dont_obey_robotstxt)["']""": (
        "that key of meta has no effect"
    ),
    r"(callback|errback)\s*=\s*lambda\b": "a request is stored, so it needs a method and cb_kwargs",
    r"\bCloseSpider\(": "it stops the batch, which is published only by `recrawl accept`",
}
_RETRY_META = r"""["'](dont_retry|max_retry_times)["']"""
_ITEM_SIGNALS = r"item_(scraped|dropped|error)"


def describe(config: dict[str, Any]) -> dict[str, Any]:
    project = Project(config.get("settings") or {})
    code_hash = project.code_hash()
    spiders = {}
    for name, spider_class in project.spiders.items():
        try:
            spiders[name] = _describe_spider(project, spider_class, bool(config.get("env")))
            spiders[name]["version"] = version_of(spider_class, config.get("version", ""), code_hash)
        except Exception as error:
            spiders[name] = {"faults": [summary(error)]}
    return {"spiders": spiders, "broken": project.broken}


def _describe_spider(project: Project, spider_class: Any, has_env: bool) -> dict[str, Any]:
    crawler = Crawler(spider_class, project.settings)
    settings = crawler.settings
    crawler.addons.load_settings(settings)
    own = {kind: components.own(settings, kind) for kind in _KINDS}
    source = _source([spider_class, *(one for kind in _KINDS for one in own[kind])])
    scrapy_retries = components.judges_answers(settings) or bool(re.search(_RETRY_META, source))
    warnings = [*_setting_warnings(settings), *_source_warnings(source)]
    if not has_env and re.search(r"\b(environ|getenv)\b", source + _settings_source()):
        warnings.append("it reads the environment, and gets only the variables under the plugin's env")
    has_own_requests = any(hasattr(one, "process_request") for one in own["DOWNLOADER_MIDDLEWARES"])
    watches_items = (
        own["EXTENSIONS"] or settings["FEEDS"] or settings.get("FEED_URI") or settings.getint("CLOSESPIDER_ITEMCOUNT")
    )
    return {
        "defaults": _defaults(settings, spider_class, scrapy_retries),
        "scrapy_retries": scrapy_retries,
        "sees_requests": has_own_requests or "http_user" in source,
        "sees_items": bool(own["ITEM_PIPELINES"] or watches_items or re.search(_ITEM_SIGNALS, source)),
        "warnings": warnings,
        "faults": list(_faults(settings, own["ITEM_PIPELINES"])),
    }


def _is_changed(settings: Any, name: str) -> bool:
    return bool(settings.getpriority(name))


def _defaults(settings: Any, spider_class: Any, scrapy_retries: bool) -> dict[str, Any]:
    """The settings that have a counterpart. Zero leaves recrawl's own default."""
    middlewares = components.enabled(settings, "DOWNLOADER_MIDDLEWARES")

    def is_on(name: str) -> bool:
        return any(name in str(path) for path in middlewares)

    def chosen(name: str) -> float:
        changed = settings.getfloat(name) if _is_changed(settings, name) else 0
        return float(getattr(spider_class, name.lower(), changed))

    headers = settings.getdict("DEFAULT_REQUEST_HEADERS") if is_on("DefaultHeadersMiddleware") else {}
    if is_on("UserAgentMiddleware"):
        headers = {"User-Agent": getattr(spider_class, "user_agent", settings["USER_AGENT"]), **headers}
    recrawl_retries = is_on("RetryMiddleware") and settings.getbool("RETRY_ENABLED") and not scrapy_retries
    has_statuses = recrawl_retries and _is_changed(settings, "RETRY_HTTP_CODES")
    domains = getattr(spider_class, "allowed_domains", None)
    return {
        "concurrency": int(chosen("CONCURRENT_REQUESTS")),
        "per_host": int(chosen("CONCURRENT_REQUESTS_PER_IP")) or settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN"),
        "delay": chosen("DOWNLOAD_DELAY"),
        "timeout": chosen("DOWNLOAD_TIMEOUT"),
        "max_body": int(chosen("DOWNLOAD_MAXSIZE")),
        "max_pages": int(chosen("CLOSESPIDER_PAGECOUNT")),
        "max_duration": chosen("CLOSESPIDER_TIMEOUT"),
        "retries": settings.getint("RETRY_TIMES") if recrawl_retries else 0,
        "retry_statuses": [int(code) for code in settings.getlist("RETRY_HTTP_CODES")] if has_statuses else [],
        "robots": settings.getbool("ROBOTSTXT_OBEY") and is_on("RobotsTxtMiddleware"),
        "headers": {as_text(name): as_text(value) for name, value in headers.items() if value is not None},
        "domains": [str(domain) for domain in domains] if isinstance(domains, (list, tuple, set)) else [],
    }


def _faults(settings: Any, pipelines: list[Any]) -> Iterator[str]:
    """Yields what would give wrong items, and so keeps the spider from running."""
    for pipeline in pipelines:
        if isinstance(pipeline, type) and issubclass(pipeline, MediaPipeline):
            yield f"{pipeline.__name__} downloads by Scrapy's engine; turn it off under the plugin's settings"
    for scheme in ("http", "https"):
        if handler := settings["DOWNLOAD_HANDLERS"].get(scheme):
            yield f"DOWNLOAD_HANDLERS names {handler} for {scheme}, but recrawl does the fetching"


def _setting_warnings(settings: Any) -> Iterator[str]:
    for name in sorted(settings):
        if not _is_changed(settings, name) or settings[name] == getattr(default_settings, name, settings[name]):
            continue
        reason = next((reason for pattern, reason in _UNHEEDED.items() if re.fullmatch(pattern, name)), None)
        if reason:
            yield f"{name} has no effect: {reason}"
    if settings.getdict("DOWNLOAD_SLOTS"):
        yield "DOWNLOAD_SLOTS has no effect: use the spider's hosts table"
    if settings["TWISTED_REACTOR"] not in (None, REACTOR):
        yield "TWISTED_REACTOR has no effect: the asyncio reactor is used"
    if settings["FEEDS"] or settings.get("FEED_URI"):
        yield "FEEDS may lack or repeat items after a kill; `recrawl export` is exact"


def _source_warnings(source: str) -> Iterator[str]:
    for pattern, meaning in _IN_SOURCE.items():
        for found in sorted({match[0] for match in re.finditer(pattern, source)}):
            yield f"its code has {found.rstrip('(')}: {meaning}"


def _source(classes: list[Any]) -> str:
    """The source of some classes and their bases, without Scrapy's own."""
    sources = []
    for base in {base for one in classes for base in getattr(one, "__mro__", ())}:
        if base.__module__.partition(".")[0] not in ("scrapy", "builtins", "abc", "typing"):
            with suppress(OSError, TypeError):
                sources.append(inspect.getsource(base))
    return "\n".join(sources)


def _settings_source() -> str:
    with suppress(OSError, TypeError, ImportError, ValueError):
        return inspect.getsource(importlib.import_module(os.environ.get("SCRAPY_SETTINGS_MODULE", "")))
    return ""
