"""Loads the probe when a program first uses an HTTP client or a store, which may be before any graph runs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from backedge.probe.boot.sitecustomize import after_import
from backedge.probe.durable import is_durable

_FIRST_STEPS = {
    "httpx": "Request.__init__",
    "httpx2": "Request.__init__",
    "urllib.request": "Request.__init__",
    "urllib3": "HTTPConnectionPool.urlopen",
    "aiohttp": "ClientRequest.__init__",
}
"""By client, a method that each request passes before it reaches the one that the probe wraps."""


def before_requests(load: Callable[[], object]) -> None:
    for module, path in _FIRST_STEPS.items():
        after_import(module, partial(_before_request, module, path, load))


def before_stores(base: Any, load: Callable[[], object]) -> None:
    """Has `load` called as each store is made, unless it ends with its process."""

    def new(kind: Any, *_: object, **__: object) -> object:
        if is_durable(kind):
            load()
        return super(base, kind).__new__(kind)

    base.__new__ = staticmethod(new)


def _before_request(module: str, path: str, load: Callable[[], object]) -> None:
    holder, name = path.split(".")
    owner = getattr(sys.modules[module], holder, None)
    if original := getattr(owner, name, None):

        @wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            load()
            return original(*args, **kwargs)

        setattr(owner, name, method)
