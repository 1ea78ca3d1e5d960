"""What makes two calls the same request."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from datetime import UTC, date, datetime
from operator import attrgetter

from backedge.history.calls import parsed
from backedge.history.requests import tool_name
from backedge.model import Call, Message, Value
from backedge.model.comparing import comparable
from backedge.model.headers import header_counts
from backedge.model.values import MAX_DEPTH, at, fingerprint, parts, same

Mask = Callable[[str], str]

TRANSPORT = frozenset(
    {"stream", "streaming", "stream_options", "stream_usage", "max_retries", "timeout", "default_request_timeout"}
    | {"request_timeout", "base_url", "disable_streaming", "verbose"}
)
"""The parameters that say how a request travels, and not what it asks."""

_SENT = attrgetter("role", "text", "name", "tool_calls", "answers", "failed", "extra")
_FURTHEST_ZONE = 14 * 3600
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_COLON = "(?::|%3A)"
"""A time may stand in a URL."""
_TIME = rf"\d\d?{_COLON}\d\d(?:{_COLON}\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z| ?(?:[+-]|%2B)\d\d{_COLON}?\d\d| UTC)?"
_UUID = re.compile(r"[0-9a-f]{8}(-?)[0-9a-f]{4}\1[1-8][0-9a-f]{3}\1[89ab][0-9a-f]{3}\1[0-9a-f]{12}", re.IGNORECASE)
_LOCAL_PORT = re.compile(r"(//(?:localhost|127\.0\.0\.1|\[::1\])):\d+")


def request_of(call: Call, mask: Mask = str) -> Value:
    """Returns all that a call asks, in a form that is equal for equal requests and reads well in a diff."""
    headers = {"headers": call.replay.headers} if call.replay.headers else {}
    if call.kind != "model":
        return comparable({call.kind: call.name, "arguments": call.replay.arguments, **headers}, mask)
    given = {**(call.replay.arguments or {}), **(call.settings.parameters or {})}
    request = {
        "model": call.name,
        "messages": [as_sent(message) for message in call.prompt],
        # Some libraries offer them in the order of a set.
        "tools": [{tool_name(schema): schema} for schema in sorted(call.settings.tools, key=tool_name)],
        "parameters": {key: _counted(key, value) for key, value in given.items() if key not in TRANSPORT},
    }
    return comparable(request | headers, mask)


def _counted(name: str, parameter: Value) -> Value:
    """Leaves out the headers that do not count, of those that a model's call adds."""
    if not isinstance(parameter, dict) or not name.endswith(("headers", "kwargs")):
        return parameter
    return {key: _counted(key, each) for key, each in parameter.items() if "kwargs" in name or header_counts(key)}


def is_plainly_equal(one: Call, other: Call) -> bool:
    """A quick test for the usual case, which spares a long conversation from being spelled out at each call."""
    are_models = one.kind == other.kind == "model"
    return (
        are_models
        and same(_beside_prompt(one), _beside_prompt(other))
        and [*map(_SENT, one.prompt)] == [*map(_SENT, other.prompt)]
    )


def as_sent(message: Message) -> dict[str, Value]:
    """Returns a message of a prompt as LangChain takes one."""
    calls = [{"name": each.name, "args": parsed(each.args), "id": each.id} for each in message.tool_calls]
    optional = {"name": message.name, "tool_calls": calls, "tool_call_id": message.answers}
    optional["status"] = "error" if message.failed else None
    extra = parsed(message.extra) if message.extra else {}
    given = {key: value for key, value in optional.items() if value} | (extra if isinstance(extra, dict) else {})
    return {"role": message.role, "content": message.text, **given}


def clock_mask(times: Iterable[float]) -> Mask:
    """Masks what a clock may have shown at these times or now, in any time zone. Any other date was meant."""
    moments = {round(each) + shift for each in (*times, time.time()) for shift in (-_FURTHEST_ZONE, 0, _FURTHEST_ZONE)}
    days: set[date] = set()
    for moment in moments:
        with suppress(OverflowError, ValueError, OSError):
            days.add(datetime.fromtimestamp(moment, UTC).date())
    pattern = re.compile(
        rf"\b{_WEEKDAY}(?:{'|'.join(map(_spellings, sorted(days)))})(?!\d)(?:(?:T|\+|%20|,? (?:at )?){_TIME})?"
    )
    years = {str(day.year) for day in days}
    return lambda text: pattern.sub("<now>", text) if any(year in text for year in years) else text


def with_uuids(mask: Mask) -> Mask:
    """Also masks UUIDs, and the port of a server on this machine."""
    return lambda text: _LOCAL_PORT.sub(r"\1:<port>", _UUID.sub("<uuid>", mask(text)))


def uuids_in(value: Value) -> frozenset[str]:
    return frozenset(found[0] for found in _UUID.finditer(fingerprint(value).decode("latin-1")))


def has_other_uuid(old: Value, now: Value, known: Set[str]) -> bool:
    """Of two values that are the same but for UUIDs, says whether the new one chose another that the recording has.

    A UUID that was generated is new. One that is not names something, such as another account.
    """
    pairs = list(_paired_uuids(old, now))
    recorded = {theirs for theirs, _ in pairs}
    return any(theirs != ours and (ours in known or ours in recorded) for theirs, ours in pairs)


def _paired_uuids(old: Value, now: Value, depth: int = 0) -> Iterator[tuple[str, str]]:
    theirs, ours = parts(old), parts(now)
    if isinstance(old, str) and isinstance(now, str):
        yield from ((one[0], other[0]) for one, other in zip(_UUID.finditer(old), _UUID.finditer(now), strict=False))
    elif theirs and ours and depth < MAX_DEPTH:
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            yield from _paired_uuids(theirs[key], at(now, (key,)), depth + 1)


def _spellings(day: date) -> str:
    year, month, number, name = day.year, f"0?{day.month}", f"0?{day.day}", rf"{day:%b}[a-z]*\.?"
    return "|".join(
        [
            f"{year}[-/]{month}[-/]{number}",
            f"{month}/{number}/{year}",
            rf"{number}[./]{month}[./]{year}",
            f"{name} +{number}(?:st|nd|rd|th)?,? (?:{_TIME} )?{year}",
            f"{number}(?:st|nd|rd|th)? {name},? {year}",
        ]
    )


def _beside_prompt(call: Call) -> list[Value]:
    return [call.name, [*call.settings.tools], call.settings.parameters, call.replay.arguments, call.replay.headers]
