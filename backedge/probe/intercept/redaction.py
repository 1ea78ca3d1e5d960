"""What is kept of an HTTP request and its response. Credentials are left out, so that equal requests match."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import xxhash

from backedge.model.credentials import is_credential
from backedge.model.masks import mask_for, masks_in
from backedge.model.secrets import Secrets, given
from backedge.probe.run.scopes import current_scope

HTTP_CLIENTS = ("httpx", "httpx2")

_TOKEN = re.compile(r"(id|private|security|subject|[cx]srf)[_-]?token$|assertion$|^appid$", re.IGNORECASE)
_SINGLE_USE = re.compile(r"signature$|credential$|^sig$", re.IGNORECASE)
"""These are left out, and need not be learned: each is good for one request."""
_OPAQUE = re.compile(r"[\w+/=%.:~-]{16,}", re.ASCII)
"""A function and a mail have signatures too, which are no secret."""
_OF_MODELS = re.compile(r"^token$|signature$", re.IGNORECASE)
"""In a list of messages or results, these are a piece of a word, and the seal on a model's reasoning."""
_SHORTEST_AMBIGUOUS = 20
_IDLE_COOKIES = ("__cf", "_cf")
"""Cloudflare sets these for most model providers, and no request needs them."""
_FORM = "x-www-form-urlencoded"

_Redact = Callable[[str, str], str]
"""Gives what is kept of a named value."""


def kept_request(request: Any, content: bytes) -> dict[str, Any]:
    """Headers are left out. They hold the key, and change with each try and each release of an SDK."""
    for name, value in request.headers.items():
        _of_response(name, value.rpartition(" ")[2])
    body: Any = as_body(content)
    if _FORM in request.headers.get("content-type", ""):
        body = [[name, _of_request(name, value)] for name, value in parse_qsl(content.decode("latin-1"), True)]
    else:
        with suppress(ValueError, RecursionError):
            body = _redacted(json.loads(body), _of_request)
    return {"method": request.method, "url": safe_url(request.url), "body": body}


def safe_url(url: object) -> str:
    parts = urlsplit(str(url))
    _secrets().add("password", unquote(parts.password or ""))
    return parts._replace(
        netloc=parts.netloc.rpartition("@")[2], query=_redacted_form(parts.query, _of_request)
    ).geturl()


def kept_headers(response: Any) -> list[list[str]]:
    """The body is kept decoded, so the headers that say how it was sent go. Bytes are spelled as Latin-1."""
    dropped = ["transfer-encoding"]
    if response.headers.get("content-encoding", "identity") != "identity":
        dropped += ["content-encoding", "content-length"]
    headers = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in response.headers.raw]
    wanted = [each for each in headers if each[0] not in dropped and not each[1].startswith(_IDLE_COOKIES)]
    return [[name, kept_header(name, value)] for name, value in wanted]


def kept_header(name: str, value: str) -> str:
    if name.lower() == "set-cookie":
        return f"{value.partition('=')[0]}={mask_for('cookie')}"
    return safe_url(value) if name.lower() == "location" and "?" in value else _of_response(name, value)


def header_bytes(headers: list[list[str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def kept_body(content: bytes, content_type: str) -> str | bytes:
    """Returns a response's body as it came, unless it grants a token."""
    body = as_body(content)
    if _FORM in content_type and isinstance(body, str):
        return _redacted_form(body, _of_response)
    with suppress(ValueError, RecursionError):
        if (kept := _redacted(given := json.loads(content), _of_response)) != given:
            return json.dumps(kept)
    return body


def as_body(content: bytes) -> str | bytes:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content


def _secrets() -> Secrets:
    """Returns those of the current run, which tells its journal of each that it learns."""
    return scope.task.run.secrets if (scope := current_scope()) else Secrets(given())


def _of_request(name: str, value: str) -> str:
    """A bare "key" or "token" may as well name a record or a page. Its digest hides the one, and tells the other."""
    if name.lower() not in ("key", "token"):
        return _of_response(name, value)
    if _holds_a_secret(value):
        return mask_for(name)
    is_short = len(value) < _SHORTEST_AMBIGUOUS
    return value if is_short else f"<digest: {xxhash.xxh3_64_hexdigest(value.encode(errors='replace'))}>"


def _of_response(name: str, value: str) -> str:
    is_a_word = name.lower() == "token" and len(value) < _SHORTEST_AMBIGUOUS
    if (value and name.lower().endswith("cookie")) or (_SINGLE_USE.search(name) and _OPAQUE.fullmatch(value)):
        return mask_for(name)
    if value and not is_a_word and (is_credential(name) or _TOKEN.search(name)):
        _secrets().add(name, value)
        return mask_for(name)
    return value


def _holds_a_secret(value: str) -> bool:
    return bool(masks_in(_secrets().mask_text(value).encode(errors="replace")))


def _redacted(value: Any, redact: _Redact, name: str = "", *, is_listed: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item, redact, key, is_listed=is_listed) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_redacted(item, redact, is_listed=True) for item in value]
    return redact(name, value) if isinstance(value, str) and not (is_listed and _OF_MODELS.search(name)) else value


def _redacted_form(text: str, redact: _Redact) -> str:
    pairs = parse_qsl(text, keep_blank_values=True)
    kept = [(name, _secrets().mask_text(redact(name, value))) for name, value in pairs]
    # A replay is given the mask where its recording had the secret, and both must be spelled alike.
    return (
        text
        if kept == pairs and not any(_holds_a_secret(value) for _, value in pairs)
        else urlencode(kept, safe="<>: ", quote_via=quote)
    )
