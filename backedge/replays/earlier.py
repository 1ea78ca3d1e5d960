"""Holds a new call against a recording of release 0.1, which kept less of a request."""

from collections.abc import Set
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from backedge.model import Call, Value
from backedge.model.masks import mask_for, masks_in
from backedge.model.values import fingerprint


def as_kept_with(recorded: Call, call: Call) -> Call:
    """That release kept no headers, and masked even an ordinary word in a field with a name like "secret"."""
    if recorded.replay.headers is not None or call.replay.headers is None:
        return call
    names = masks_in(fingerprint(recorded.replay.arguments)) if call.kind == "http" else set()
    arguments = _masked(call.replay.arguments, names) if names else call.replay.arguments
    return call.with_replay(headers=None, arguments=arguments)


def _masked(value: Value, names: Set[str], name: str = "") -> Value:
    match value:
        case dict():
            return {key: _masked(item, names, key) for key, item in value.items()}
        case [str(field), str()] if field in names:  # A field of a form.
            return [field, mask_for(field)]
        case list():
            return [_masked(item, names) for item in value]
        case str() if name == "url":
            return _masked_url(value, names)
        case str() if value and name in names:
            return mask_for(name)
    return value


def _masked_url(url: str, names: Set[str]) -> str:
    parts = urlsplit(url)
    pairs = parse_qsl(parts.query, keep_blank_values=True)
    kept = [(name, _masked(value, names, name) if name in names else value) for name, value in pairs]
    return url if kept == pairs else parts._replace(query=urlencode(kept, safe="<>: ", quote_via=quote)).geturl()
