"""What is kept of an HTTP request and its response: all but their credentials."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from backedge.model import secrets

HTTP_CLIENTS = ("httpx", "httpx2")
_AMBIGUOUS = ("key", "token", "sig", "signature")
_SHORTEST_AMBIGUOUS = 20
"""A shorter value under such a name is more likely the name of a record."""


def kept_headers(response: Any) -> list[list[str]]:
    """Leaves out credentials, and what describes the body as it was sent rather than as it is kept."""
    dropped = ("content-encoding", "content-length", "transfer-encoding")
    headers = response.headers.multi_items()
    return [[name, value] for name, value in headers if name not in dropped and not secrets.is_credential(name)]


def safe_url(url: Any) -> str:
    """Returns an HTTP client's URL with no password in it, and with masks for the keys in its query."""
    url = url.copy_with(username=None, password=None)
    for name in url.params:
        if _is_credential(name, url.params[name]):
            secrets.add(name, url.params[name])
            url = url.copy_set_param(name, "MASKED")
    return str(url)


def as_body(content: bytes) -> str | bytes:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content


def kept_request(request: Any) -> dict[str, Any]:
    """Headers are left out. They hold the key, and change with each try and each release of an SDK."""
    for name, value in request.headers.items():
        if secrets.is_credential(name):
            secrets.add(name, value.rpartition(" ")[2])
    body: Any = as_body(request.content)
    if "x-www-form-urlencoded" in request.headers.get("content-type", ""):
        body = [_without_credentials(dict([pair])) for pair in parse_qsl(request.content.decode("latin-1"), True)]
    else:
        with suppress(ValueError, RecursionError):
            body = _without_credentials(json.loads(body))
    return {"method": request.method, "url": safe_url(request.url), "body": body}


def kept_body(content: bytes) -> str | bytes:
    """Returns a response's body as it came, unless it grants a token."""
    with suppress(ValueError, RecursionError):
        if (kept := _without_credentials(given := json.loads(content))) != given:
            return json.dumps(kept)
    return as_body(content)


def _without_credentials(value: Any) -> Any:
    """Lists are left alone: they hold messages and results, where a "token" is a piece of a word."""
    if not isinstance(value, dict):
        return value
    found = {name: item for name, item in value.items() if isinstance(item, str) and _is_credential(name, item)}
    for name, item in found.items():
        secrets.add(name, item)
    return {name: secrets.mask_for(name) if found.get(name) else _without_credentials(value[name]) for name in value}


def _is_credential(name: str, value: str) -> bool:
    return len(value) >= _SHORTEST_AMBIGUOUS if name.lower() in _AMBIGUOUS else secrets.is_credential(name)
