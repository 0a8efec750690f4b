"""Fields travel between recrawl and the plugin as JSON text. Numbers keep their digits both ways."""

import datetime
import decimal
import json
from collections.abc import Iterable, Mapping
from typing import Any


class _Number(float):
    """A float that is written back as it was read: 1299.00, not 1299.0."""

    def __init__(self, text: str) -> None:
        self.text = text


_decoder = json.JSONDecoder(parse_float=_Number)
_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def loads(text: str) -> Any:
    """Reads JSON. Empty text gives an empty dict."""
    return _decoder.decode(text or "{}")


def dumps(value: object) -> str:
    """Writes JSON. It also takes decimals, dates, sets and any other iterable."""
    if isinstance(value, _Number):
        return str(value.text)
    if value is None or isinstance(value, (str, int, float, bytes)):
        return _encoder.encode(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{dumps(str(name))}:{dumps(v)}" for name, v in value.items()) + "}"
    if isinstance(value, decimal.Decimal) and value.is_finite():
        return format(value, "f")
    if isinstance(value, datetime.date):
        return dumps(value.isoformat())
    if isinstance(value, (set, frozenset)):
        return "[" + ",".join(sorted(map(dumps, value))) + "]"
    if isinstance(value, Iterable):
        return "[" + ",".join(map(dumps, value)) + "]"
    raise TypeError(f"a field cannot hold a {type(value).__name__}")
