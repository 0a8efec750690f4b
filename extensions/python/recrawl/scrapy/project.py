"""Loads the project in the working folder."""

import hashlib
import importlib
import pkgutil
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scrapy.utils.misc import load_object
from scrapy.utils.project import get_project_settings
from scrapy.utils.reactor import install_reactor
from scrapy.utils.spider import iter_spider_classes

REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
_USUAL_LOADER = "scrapy.spiderloader.SpiderLoader"


class Project:
    """Its settings and spider classes. A module that cannot be imported costs only its own spiders."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        install_reactor(REACTOR)
        self.settings = get_project_settings()
        self.settings.setdict(overrides, priority="cmdline")
        self.spiders: dict[str, Any] = {}
        self.broken: list[str] = []
        if self.settings["SPIDER_LOADER_CLASS"] == _USUAL_LOADER:
            for name in self.settings.getlist("SPIDER_MODULES"):
                self._load(name)
        else:
            loader = load_object(self.settings["SPIDER_LOADER_CLASS"]).from_settings(self.settings.frozencopy())
            self.spiders = {name: loader.load(name) for name in loader.list()}

    def _load(self, name: str) -> None:
        try:
            module = importlib.import_module(name)
        except Exception as error:
            self.broken.append(f"{name} cannot be imported: {summary(error)}")
            return
        self.spiders.update({spider.name: spider for spider in iter_spider_classes(module)})
        for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
            self._load(f"{name}.{child.name}")

    def code_hash(self) -> str:
        """Covers the source of the packages that hold the spiders."""
        digest = hashlib.sha256()
        packages = {spider.__module__.partition(".")[0] for spider in self.spiders.values()}
        for package in sorted(packages):
            module = sys.modules[package]
            files = [file for folder in getattr(module, "__path__", []) for file in Path(folder).rglob("*.py")]
            for file in sorted(files) or [Path(str(module.__file__))]:
                digest.update(file.read_bytes())
        return digest.hexdigest()[:16]


def version_of(spider_class: Any, declared: str, code_hash: str) -> str:
    """Is empty unless the config or the spider declares a version. An edit of the code changes it too."""
    declared = declared or str(getattr(spider_class, "version", "") or "")
    return declared and f"{declared} {code_hash}"


def summary(error: BaseException) -> str:
    """One line that names an error and where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)
    place = (
        "" if isinstance(error, SyntaxError) or not frames else f" ({frames[-1].filename}, line {frames[-1].lineno})"
    )
    return f"{type(error).__name__}: {error}{place}"
