"""Records and answers the HTTP calls that a program makes by itself. `call.py` is the core, and each client adapts."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from backedge.probe.boot.sitecustomize import after_import
from backedge.probe.intercept.clients import with_aiohttp, with_http_client, with_httpx

_ADAPTERS: dict[str, Callable[[Any], None]] = {
    "httpx": with_httpx.adapt,
    "httpx2": with_httpx.adapt,
    "urllib.request": with_http_client.adapt_urllib,
    "urllib3": with_http_client.adapt_urllib3,  # And so requests and botocore.
    "aiohttp": with_aiohttp.adapt,
}


def intercept_http() -> None:
    """Call this as each run begins, since a test's mock may have put back a method as it was."""
    for name in _ADAPTERS:
        if name in sys.modules:
            _adapt(name)
        else:
            _adapt_once_imported(name)


def _adapt(name: str) -> None:
    _ADAPTERS[name](sys.modules[name])


@cache
def _adapt_once_imported(name: str) -> None:
    after_import(name, lambda: _adapt(name))
