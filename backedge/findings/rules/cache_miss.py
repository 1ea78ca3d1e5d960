from collections.abc import Iterator
from itertools import compress, count
from operator import attrgetter, ne
from os.path import commonprefix
from typing import NamedTuple

from backedge.base.text import ELLIPSIS, one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.history.calls import parsed
from backedge.model import Call, Finding, Message, Value
from backedge.model.providers import CACHE_MARKS
from backedge.model.values import at, json_text
from backedge.model.wording import node_name

_SENT = attrgetter("role", "text", "tool_calls")
_CALLS = 3
_LASTS_SECONDS, _LASTS_LONG_SECONDS = 300, 3600
_BEFORE, _SHOWN = 30, 90
"""So many characters are shown before a difference, and in all."""


class _Streak(NamedTuple):
    """Calls in a row that wrote the cache and read nothing."""

    last: Call
    calls: int
    tokens: int


class _Streaks(dict[tuple[str, ...], _Streak]):
    """By the node's path and the model's name."""


@Rule(
    "cache-miss",
    Topic.AGENTS,
    what="Three calls in a row from one node wrote the prompt cache, and none read it. The first difference between "
    "the last two requests is shown.",
    fix="Keep the start of the prompt the same from call to call, and put what changes after the cached part.",
    not_reported="a change after the cached part; calls that overlap, or between which the cache expired",
    limits="It compares calls within one thread.",
)
def cache_miss(scene: Scene) -> Iterator[Finding]:
    streaks = _Streaks(each for earlier in scene.recall(_Streaks) for each in earlier.items())
    for call in scene.model_calls:
        key, tokens = (*scene.step.entry.namespace, call.node, call.name), call.tokens
        old = streaks.pop(key, None)
        if tokens.cached_tokens or not tokens.cache_written_tokens or (cache_miss.code, *key) in scene.known:
            continue
        if not (old and _could_read(call, old.last) and (difference := _difference(old.last, call))):
            streaks[key] = _Streak(call, 1, tokens.cache_written_tokens)
            continue
        streak = streaks[key] = _Streak(call, old.calls + 1, old.tokens + tokens.cache_written_tokens)
        if streak.calls >= _CALLS:
            part, before, after = difference
            yield scene.finding(
                call.node,
                f"{streak.calls} calls in a row from {node_name(call.node)} wrote the prompt cache, {streak.tokens:,} "
                f"tokens in all, and none read it. Their requests first differ in {part}.",
                [f"was: {before}", f"now: {after}"],
                about=[call.name],
                clue=CALLS,
            )
    if streaks:
        scene.remember(streaks)


def _could_read(call: Call, earlier: Call) -> bool:
    lasts = _LASTS_LONG_SECONDS if earlier.tokens.cache_written_1h_tokens else _LASTS_SECONDS
    return earlier.seconds <= call.started_at - earlier.started_at < lasts


def _difference(old: Call, new: Call) -> tuple[str, str, str] | None:
    """Returns the first part of the cached request that has changed, with its old and new text around the change."""
    if old.settings.tools != new.settings.tools:
        return _around("the tools", json_text(old.settings.tools), json_text(new.settings.tools))
    index = next(compress(count(), map(ne, map(_SENT, old.prompt), map(_SENT, new.prompt))), None)
    if index is None:
        return None
    message = old.prompt[index]
    before, after = _blocks(message), _blocks(new.prompt[index])
    changed = next(
        (place for place, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), len(before)
    )
    # With no mark, a provider caches the whole prompt.
    marked = [each for each, part in enumerate(old.prompt) if _is_marked(part.extra)]
    if marked and marked[-1] <= index and not any(_is_marked(json_text(each)) for each in before[changed:]):
        return None
    name = "the system prompt" if message.role == "system" else f"message {index + 1} ({message.role})"
    return _around(name, _text(message), _text(new.prompt[index]))


def _blocks(message: Message) -> list[Value]:
    blocks = at(parsed(message.extra), ("content",))
    return blocks if isinstance(blocks, list) else [message.text]


def _is_marked(spelled: str) -> bool:
    return bool(spelled) and any(f'"{mark}"' in spelled for mark in CACHE_MARKS)


def _text(message: Message) -> str:
    return message.text + "".join(each.name + each.args for each in message.tool_calls)


def _around(part: str, before: str, after: str) -> tuple[str, str, str]:
    start = max(len(commonprefix([before, after])) - _BEFORE, 0)  # noqa: RUF071  # These are no paths.
    return part, _excerpt(before, start), _excerpt(after, start)


def _excerpt(text: str, start: int) -> str:
    return one_line((ELLIPSIS if start else "") + text[start : start + 2 * _SHOWN], _SHOWN)
