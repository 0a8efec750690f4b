"""The plugin's side of hashicorp/go-plugin: the handshake, the services and the lifeline."""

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

from . import extension_pb2 as pb
from .crawl import Unavailable
from .roles import Roles, describe

PROTOCOL_VERSION = 1
MAX_MESSAGE = 1 << 30
# gRPC sends an error in a header, whose size is limited.
MAX_ERROR = 3000
SERVING = b"\x08\x01"  # a HealthCheckResponse

_LEVELS = {logging.DEBUG: "debug", logging.INFO: "info", logging.WARNING: "warn"}


class _HostFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps({"level": _LEVELS.get(record.levelno, "error"), "message": super().format(record)})


def serve(extension: object) -> NoReturn:
    """Runs an object, or a class without arguments, as a plugin until recrawl stops it or dies.

    Its methods are called one at a time, but for start_tasks, which has a thread of its own.
    """
    if os.environ.get("RECRAWL_PLUGIN") != "recrawl":
        sys.exit("This is a recrawl plugin. Name it as a `command` under [plugins] in config.toml.")
    handler = logging.StreamHandler()
    handler.setFormatter(_HostFormat())
    logging.basicConfig(level=logging.INFO)
    logging.root.handlers = [h for h in logging.root.handlers if type(h) is not logging.StreamHandler] + [handler]
    signal.signal(signal.SIGTERM, lambda *_: None)  # the host says when to stop
    sockets = os.environ["PLUGIN_UNIX_SOCKET_DIR"]
    threading.Thread(target=_hold_lifeline, args=(sockets,), daemon=True).start()

    stopping = threading.Event()
    roles = Roles(extension() if isinstance(extension, type) else extension)
    server = grpc.server(
        ThreadPoolExecutor(64), _services(roles, stopping), options=[("grpc.max_receive_message_length", MAX_MESSAGE)]
    )
    if os.name == "posix":
        address = f"unix|{sockets}/plugin"
        server.add_insecure_port(f"unix:{sockets}/plugin")
    else:
        address = f"tcp|127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    print(f"\n1|{PROTOCOL_VERSION}|{address}|grpc", flush=True)
    stopping.wait()
    logging.shutdown()
    os._exit(0)  # a call that hangs must not keep it alive


def _hold_lifeline(sockets: str) -> None:
    """Ends the plugin, and what it started, when the host's death closes standard input."""
    while os.read(0, 1):
        pass
    shutil.rmtree(sockets, ignore_errors=True)
    if os.name == "posix":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _abort(context: Any, error: Exception) -> NoReturn:
    if isinstance(error, Unavailable):
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error)[:MAX_ERROR])
    context.abort(grpc.StatusCode.UNKNOWN, describe(error)[:MAX_ERROR])
    raise error  # abort raises first


def _services(roles: Roles, stopping: threading.Event) -> list[Any]:
    one_at_a_time = threading.Lock()

    def unary(method: Callable[[Any], Any], takes: Any) -> Any:
        def call(request: Any, context: Any) -> bytes:
            try:
                with one_at_a_time:
                    return bytes(method(request).SerializeToString())
            except Exception as error:
                _abort(context, error)

        return grpc.unary_unary_rpc_method_handler(call, takes.FromString)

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
