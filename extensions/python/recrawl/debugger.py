"""Makes breakpoint() work under `recrawl try`, and keeps it from hanging a crawl."""

import logging
import os
import sys

# The host lends its terminal as these descriptors.
_INPUT, _OUTPUT = 3, 4


def install() -> None:
    # Nothing ever arrives on standard input, so input() must not wait for it.
    sys.stdin = open(os.devnull)  # noqa: SIM115 (it stays open)
    if not os.environ.pop("RECRAWL_DEBUGGER", ""):
        sys.breakpointhook = lambda *_, **__: logging.warning("breakpoint() stops only under `recrawl try`")
        return

    import pdb

    reader = os.fdopen(_INPUT)
    writer = os.fdopen(_OUTPUT, "w", buffering=1)

    def set_trace(*_: object, **__: object) -> None:
        session = pdb.Pdb(stdin=reader, stdout=writer, nosigint=True)
        session.set_trace(sys._getframe(1))

    sys.breakpointhook = set_trace
    pdb.set_trace = set_trace
