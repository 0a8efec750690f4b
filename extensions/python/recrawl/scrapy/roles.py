"""Answers the host's calls. All of the project's code runs on one thread, that of Twisted's reactor."""

import asyncio
import gc
import json
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from scrapy import Request

from .. import counters
from .. import extension_pb2 as pb
from ..roles import Roles, describe
from ..start import task_chunks
from .engine import Engine
from .messages import Siblings
from .project import Project, version_of
from .scraper import Scraper

_T = TypeVar("_T")

# The first tasks cross from the reactor's thread in groups of up to this many.
_GROUP_TASKS = 200


class ScrapyRoles(Roles):
    def __init__(self) -> None:
        super().__init__(None)

    def has(self, method: str) -> bool:
        return method == "start_tasks"

    def configure(self, settings: pb.Settings) -> pb.Roles:
        config = json.loads(settings.json)
        project, self._loop = _start_reactor(lambda: Project(config.get("settings") or {}))

        async def build() -> None:
            self._engine = Engine(project, config, is_first=settings.process == 0)
            self._scraper = Scraper(self._engine, config["sees_items"])
            self._opening = asyncio.Lock()

        self._run(build())
        # Scrapy and the project stay for good, and walking them in each collection would take a sixth of the time.
        gc.freeze()
        version = version_of(project.spiders[config["spider"]], config.get("version", ""), project.code_hash())
        return pb.Roles(signals=True, items=True, requests=True, spider=True, version=version)

    def _run(self, work: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self) -> None:
        async with self._opening:
            await self._engine.open()

    def close(self, nothing: pb.Nothing) -> pb.Nothing:
        self._run(self._engine.close_pipelines())
        return nothing

    def receive(self, delivery: pb.Delivery) -> pb.Receipt:
        """Gets only the spider_closed of its batch."""
        self._run(self._engine.close_batch(delivery.signals[0].status))
        return pb.Receipt()

    def handle(self, calls: pb.Calls) -> pb.Replies:
        async def answer_all() -> list[pb.Reply]:
            await self._open()
            return await asyncio.gather(*map(self._answer_async, calls.calls))

        return pb.Replies(replies=self._run(answer_all()))

    async def _answer_async(self, call: pb.Call) -> pb.Reply:
        with counters.collecting() as counts:
            try:
                reply = await self._dispatch(call)
            except Exception as error:
                reply = pb.Reply(verdict=pb.Reply.ERROR, error=describe(error))
        reply.counters.update(counts)
        reply.stop = self._engine.stop_reason
        return reply

    async def _dispatch(self, call: pb.Call) -> pb.Reply:
        # A request comes with a page that holds only its task.
        if call.HasField("request"):
            return await self._scraper.process_request(call.request, call.page.task)
        if call.HasField("page"):
            return await self._scraper.page(call.page)
        if call.HasField("failure"):
            return await self._scraper.failure(call.failure)
        return await self._scraper.process_items(call.items, call.origin)

    def start(self) -> Iterator[pb.TaskChunk]:
        return task_chunks(self._first_tasks)

    def _first_tasks(self) -> Iterator[pb.Task]:
        ready: asyncio.Queue[pb.Task | None] = asyncio.Queue(_GROUP_TASKS)

        async def produce() -> None:
            try:
                async for task in self._start():
                    await ready.put(task)
            finally:
                await ready.put(None)

        async def take() -> list[pb.Task | None]:
            first = await ready.get()
            return [first, *(ready.get_nowait() for _ in range(ready.qsize()))]

        producing = asyncio.run_coroutine_threadsafe(produce(), self._loop)
        while True:
            for task in self._run(take()):
                if task is None:
                    return producing.result()
                yield task

    async def _start(self) -> AsyncIterator[pb.Task]:
        await self._open()
        siblings = Siblings()
        async for request in await self._engine.scraper.spidermw.process_start():
            if not isinstance(request, Request):
                raise TypeError(f"under recrawl, start yields only requests, and not a {type(request).__name__}")
            if (task := self._engine.schedule(request, siblings)) is not None:
                yield task


def _start_reactor(load: Callable[[], Project]) -> tuple[Project, asyncio.AbstractEventLoop]:
    """Loads the project on a new thread, which then runs the reactor."""
    started: Future[tuple[Project, asyncio.AbstractEventLoop]] = Future()

    def run() -> None:
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        try:
            project = load()
        except BaseException as error:
            started.set_exception(error)
            return
        from twisted.internet import reactor

        started.set_result((project, loop))
        reactor.run(installSignalHandlers=False)

    threading.Thread(target=run, daemon=True).start()
    return started.result()
