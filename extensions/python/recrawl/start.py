"""Runs a spider's start_tasks, and passes its tasks on in chunks."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator

from . import extension_pb2 as pb
from .crawl import Task

CHUNK_TASKS = 1000

# The producer puts tasks on the queue. Its last entry is None, or the error that ended it.
_Entry = pb.Task | Exception | None
_StartTasks = Callable[[], Iterable[Task | pb.Task | str]]


def task_chunks(start_tasks: _StartTasks) -> Iterator[pb.TaskChunk]:
    """Runs start_tasks on a thread of its own, so that the tasks it has made are sent even while it is busy."""
    ready: queue.Queue[_Entry] = queue.Queue(CHUNK_TASKS)
    cancelled = threading.Event()
    threading.Thread(target=_produce, args=(start_tasks, ready, cancelled), daemon=True).start()
    try:
        while True:
            chunk, last_entry = _take_chunk(ready)
            yield chunk
            if last_entry is None:
                return
            if isinstance(last_entry, Exception):
                raise last_entry
    finally:
        cancelled.set()
        # Emptying the queue frees a producer that is waiting for room in it.
        while not ready.empty():
            ready.get()


def _produce(start_tasks: _StartTasks, ready: queue.Queue[_Entry], cancelled: threading.Event) -> None:
    try:
        for task in start_tasks():
            if cancelled.is_set():
                return
            if isinstance(task, str):
                task = Task(task)
            ready.put(task if isinstance(task, pb.Task) else task._encode())
        ready.put(None)
    except Exception as error:
        ready.put(error)


def _take_chunk(ready: queue.Queue[_Entry]) -> tuple[pb.TaskChunk, _Entry]:
    """Waits for one entry, and takes those that are ready behind it. It returns their tasks, and the last entry."""
    chunk = pb.TaskChunk()
    while True:
        entry = ready.get()
        if not isinstance(entry, pb.Task):
            return chunk, entry
        chunk.tasks.append(entry)
        if ready.empty() or len(chunk.tasks) == CHUNK_TASKS:
            return chunk, entry
