"""The plugin's side of hashicorp/go-plugin: the handshake, the gRPC services, and ending with the host."""

import json
import logging
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

import grpc

from . import debugger
from . import extension_pb2 as pb
from .crawl import Unavailable
from .roles import Roles, describe

PROTOCOL_VERSION = 1
MAX_MESSAGE = 1 << 30
# gRPC sends an error in a header, whose size is limited.
MAX_ERROR = 3000
SERVING = b"\x08\x01"  # an encoded HealthCheckResponse whose status is SERVING
GRPC_THREADS = 64

_LEVELS = {logging.DEBUG: "debug", logging.INFO: "info", logging.WARNING: "warn"}


class _HostFormat(logging.Formatter):
    """Writes a record as one line of JSON, so that it keeps its level in recrawl's log."""

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps({"level": _LEVELS.get(record.levelno, "error"), "message": super().format(record)})


def serve(extension: object) -> NoReturn:
    """Runs an object, or a class without arguments, as a plugin until recrawl stops it or dies.

    Its methods are called one at a time, but for start_tasks, which has a thread of its own.
    """
    serve_roles(lambda: Roles(extension() if isinstance(extension, type) else extension))


def serve_roles(make_roles: Callable[[], Roles]) -> NoReturn:
    if os.environ.get("RECRAWL_PLUGIN") != "recrawl":
        sys.exit("This is a recrawl plugin. Name it as a `command` under [plugins] in config.toml.")
    _log_to_host()
    signal.signal(signal.SIGTERM, lambda *_: None)  # Only the host says when to stop.
    sockets = os.environ["PLUGIN_UNIX_SOCKET_DIR"]
    threading.Thread(target=_exit_with_host, args=(sockets,), daemon=True).start()

    debugger.install()
    stopping = threading.Event()
    server = grpc.server(
        ThreadPoolExecutor(GRPC_THREADS),
        _services(make_roles(), stopping),
        options=[("grpc.max_receive_message_length", MAX_MESSAGE)],
    )
    address = _listen(server, sockets)
    server.start()
    # This is go-plugin's handshake. The newline before it ends any line that the plugin left unfinished.
    print(f"\n1|{PROTOCOL_VERSION}|{address}|grpc", flush=True)
    stopping.wait()
    logging.shutdown()
    os._exit(0)  # A call that hangs must not keep the process alive.


def _log_to_host() -> None:
    """Replaces the root logger's console handlers with one in the host's format, and keeps any others."""
    handler = logging.StreamHandler()
    handler.setFormatter(_HostFormat())
    logging.basicConfig(level=logging.INFO)
    others = [other for other in logging.root.handlers if type(other) is not logging.StreamHandler]
    logging.root.handlers = [*others, handler]


def _listen(server: Any, sockets: str) -> str:
    """Gives the server a Unix socket, or else a loopback port, and returns its address for the handshake."""
    if os.name == "posix":
        server.add_insecure_port(f"unix:{sockets}/plugin")
        return f"unix|{sockets}/plugin"
    port = server.add_insecure_port("127.0.0.1:0")
    return f"tcp|127.0.0.1:{port}"


def _exit_with_host(sockets: str) -> None:
    """Ends the plugin, and what it started, when the host's death closes standard input."""
    while os.read(0, 1):
        pass
    shutil.rmtree(sockets, ignore_errors=True)
    if os.name == "posix":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _abort(context: Any, error: Exception) -> NoReturn:
    """Ends a call with the gRPC status that stands for an error."""
    if isinstance(error, Unavailable):
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error)[:MAX_ERROR])
    context.abort(grpc.StatusCode.UNKNOWN, describe(error)[:MAX_ERROR])
    raise error  # Not reached: abort raises, which a type checker cannot know.


def _services(roles: Roles, stopping: threading.Event) -> list[Any]:
    """The gRPC handlers of recrawl's service, and of the two that go-plugin expects."""
    one_at_a_time = threading.Lock()

    def unary(method: Callable[[Any], Any], request_type: Any) -> Any:
        def call(request: Any, context: Any) -> bytes:
            try:
                with one_at_a_time:
                    return bytes(method(request).SerializeToString())
            except Exception as error:
                _abort(context, error)

        return grpc.unary_unary_rpc_method_handler(call, request_type.FromString)

    def start(_: Any, context: Any) -> Iterator[bytes]:
        if not roles.has("start_tasks"):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "it has no start_tasks, and the spider has no tasks table")
        try:
            for chunk in roles.start():
                yield chunk.SerializeToString()
        except Exception as error:
            _abort(context, error)

    def shut_down(*_: Any) -> bytes:
        stopping.set()
        return b""

    services = {
        "recrawl.v1.Extension": {
            "Configure": unary(roles.configure, pb.Settings),
            "Close": unary(roles.close, pb.Nothing),
            "Subscribe": unary(roles.subscribe, pb.Stream),
            "Receive": unary(roles.receive, pb.Delivery),
            "Handle": unary(roles.handle, pb.Calls),
            "Start": grpc.stream_stream_rpc_method_handler(start),
        },
        "grpc.health.v1.Health": {"Check": grpc.unary_unary_rpc_method_handler(lambda *_: SERVING)},
        "plugin.GRPCController": {"Shutdown": grpc.unary_unary_rpc_method_handler(shut_down)},
    }
    return [grpc.method_handlers_generic_handler(name, methods) for name, methods in services.items()]
