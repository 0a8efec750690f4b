"""Turns the values in meta, cb_kwargs and items into JSON and back, so that they can be stored.

Plain values stay readable. All else is pickled, and so is a dict with a key that starts with $,
so nothing that a site says can pass for a pickle.
"""

import base64
import io
import math
import pickle
from typing import Any

from scrapy import Item, Selector
from scrapy.http import Response
from scrapy.utils.misc import load_object


class Codec:
    def __init__(self, spider: Any) -> None:
        self._spider = spider

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(one) for one in value]
        if kind is dict and all(type(key) is str and not key.startswith("$") for key in value):
            return {key: self.encode(one) for key, one in value.items()}
        if isinstance(value, Item) and kind.__qualname__ == kind.__name__:
            return {"$item": f"{kind.__module__}.{kind.__name__}", "fields": self.encode(dict(value))}
        pickled = io.BytesIO()
        try:
            _Pickler(pickled, self._spider).dump(value)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise TypeError(
                f"recrawl stores requests and items, and cannot store this {kind.__name__}: {error}"
            ) from None
        return {"$pickle": base64.b64encode(pickled.getvalue()).decode()}

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            return [self.decode(one) for one in value]
        if type(value) is not dict:
            return value
        if "$item" in value:
            return load_object(value["$item"])(self.decode(value["fields"]))
        if "$pickle" in value:
            return _Unpickler(io.BytesIO(base64.b64decode(value["$pickle"])), self._spider).load()
        return {key: self.decode(one) for key, one in value.items()}


class _Pickler(pickle.Pickler):
    """Also takes the spider, and the selector and response that an item loader holds."""

    def __init__(self, file: io.BytesIO, spider: Any) -> None:
        super().__init__(file)
        self._spider = spider

    def persistent_id(self, value: Any) -> str | None:
        return "spider" if value is self._spider else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Selector):
            return _selector, (value.get(), value.type)
        if isinstance(value, Response):
            return type(value), (value.url, value.status, dict(value.headers), value.body)
        return NotImplemented


def _selector(text: str, kind: str) -> Any:
    return Selector(text=text, type=kind)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, spider: Any) -> None:
        super().__init__(file)
        self._spider = spider

    def persistent_load(self, _: Any) -> Any:
        return self._spider
