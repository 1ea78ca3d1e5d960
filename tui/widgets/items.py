"""The lines of one item of a conversation: who speaks or what is called, what came of it, and its figures."""

from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import islice
from typing import NamedTuple

from textual.content import Content

from backedge.base.text import cut, one_line, plural
from backedge.history.calls import asked_tools, parsed
from backedge.history.conversation import Item
from backedge.history.store_calls import StoreUse
from backedge.history.usage import Period
from backedge.model import Value
from backedge.model.wording import duration, headline, node_name, preview
from backedge.tui.styles import (
    ACCENT,
    BAD,
    FAINT,
    GOOD,
    INFO,
    MUTED,
    NAME,
    WARNING,
    cut_lines,
    styled,
    time_bar,
)
from backedge.tui.widgets.calls import call_mark

_SPEAKERS = {"human": ("you", NAME), "ai": ("model", f"bold {GOOD}"), "system": ("system", f"bold {MUTED}")}
STREAMED = "⇡"
"""Marks a reply that reached the run's caller."""
_SPEAKER_CELLS = 7
_GIST = 300
_BAR_CELLS = 10
_FOR_NUMBERS, _FOR_COST, _FOR_BARS = 30, 50, 80
"""The least widths at which the margin has these."""


class Margin(NamedTuple):
    """How wide each column of figures is in a turn. One that the whole turn has nothing for is left out."""

    whole: Period | None
    tokens: int
    dollars: int
    saved: int
    number: int

    @classmethod
    def of(cls, turn: Item, calls: int) -> "Margin":
        tokens, dollars, saved = map(len, _amounts(turn))
        return cls(turn.period, tokens, dollars, saved, len(f"#{calls}"))

    def figures(self, item: Item, width: int) -> Content:
        """The columns that calls have most seldom come first, so that a row without them has their room."""
        if width < _FOR_NUMBERS:
            return Content()
        tokens, dollars, saved = _amounts(item)
        call = item.caller or item
        is_reused = call.call is not None and call.call.activity.reuse is not None
        columns = [
            (saved, self.saved),
            (tokens, self.tokens),
            (dollars, self.dollars * (width >= _FOR_COST)),
            ("" if item.seconds is None or is_reused else duration(item.seconds), 6 * bool(self.whole)),
        ]
        text = "".join(f" {figure:>{room}} " for figure, room in columns if room).lstrip()
        bar = Content()
        if self.whole and width >= _FOR_BARS:
            bar = styled(time_bar(item.period, self.whole, _BAR_CELLS) if item.period else " " * _BAR_CELLS, " ")
        number = f"#{call.number}" if call.call else ""
        margin = styled((text, MUTED), bar, (number.rjust(self.number), FAINT))
        return margin if margin.plain.strip() else Content()


def _amounts(item: Item) -> tuple[str, str, str]:
    usage = item.usage
    tokens, saved = usage.tokens, usage.saved_tokens
    return f"{tokens:,}" if tokens else "", usage.dollars.replace("over ", ">"), f"−{saved:,}" if saved else ""


def item_lines(item: Item, figures: Content, width: int, *, most: int, is_marked: bool, is_live: bool) -> list[Content]:
    """Returns at most `most` lines of text, under a heading if they do not fit beside it."""
    call = (item.caller or item).call
    mark = call_mark(call.activity.reuse, call.activity.mark, is_marked, in_short=True) if call else Content()
    head = styled(mark, " " if mark else "", heading(item))
    room = width - figures.cell_length - 2 * bool(figures)
    beside, below = _body(item, room - head.cell_length, max(width - 2, 2), most)
    if is_live and item.kind == "request" and beside and not item.error:
        beside = styled(beside, (" yet", MUTED))
    first = styled(head, beside).truncate(max(room, 1), ellipsis=True, pad=bool(figures))
    return [styled(first, "  " if figures else "", figures), *(styled("  ", line) for line in below)]


def speaker(role: str) -> Content:
    name, style = _SPEAKERS.get(role, (one_line(role, 20), NAME))
    return styled((name, style), " " * max(_SPEAKER_CELLS - len(name), 1))


def heading(item: Item) -> Content:
    name = one_line(item.name, 60)
    match item.kind:
        case "message":
            return speaker(item.name)
        case "model":
            # One that wrote to no conversation may be any of several, such as a grader or a summarizer.
            place = "" if item.path or item.node == "model" else f"in {one_line(node_name(item.node), 30)} "
            delivery = item.call.activity.delivery if item.call else None
            mark = (f"{STREAMED} ", f"bold {ACCENT}") if delivery == "streamed" else ""
            remark = "not streamed " if delivery and not mark else ""
            return styled(speaker("ai"), mark, (place + remark, MUTED))
        case "agent":
            task = f" · {one_line(item.arguments, 32)}" if item.arguments and not item.is_handover else ""
            return styled((name, NAME), task, (f" ✗{item.errors}" if item.errors else "", BAD), " ")
        case "node":
            return styled((f"✗ {name} failed ", f"bold {BAD}") if item.error else (f"{name} ", "bold"))
        case "change":
            return styled(("~ ", WARNING), (f"{node_name(item.name) if item.name else 'an edit'} ", "bold"))
        case "question":
            return styled((f"? {node_name(item.name)} asks ", f"bold {WARNING}"))
        case "finding":
            return styled((f"! {name} ", f"bold {WARNING}"))
    if use := _store_use(item):
        target = styled((use.namespace, INFO), " " * bool(use.subject), one_line(use.subject, 40))
        return styled(("store ", MUTED), (name, f"bold {BAD if item.error else ACCENT}"), " ", target, " ")
    kind = "" if item.kind in ("tool", "request", "http") else f"{item.kind} "
    arguments = "" if item.kind == "http" else f"({_arguments(item.arguments)})"
    return styled((kind, MUTED), (name, f"bold {BAD if item.error else ACCENT}"), arguments, " ")


def _body(item: Item, room: int, width: int, most: int) -> tuple[Content, Sequence[Content]]:
    """Returns what stands beside the heading, in `room` cells, and the lines below it."""
    if item.kind in ("message", "model") and not item.error:
        if not item.text.strip():
            return styled((f"asks {asked_tools(item.asks)}" if item.asks else "(no text)", MUTED)), ()
        text = cut(item.text, (most + 1) * width * 2)
        lines = reply_lines(text, width) if item.kind == "model" or item.name == "ai" else styled(text).wrap(width)
    elif item.kind in ("finding", "question", "change", "node"):
        text = headline(parsed(item.text), _GIST) if item.kind == "question" else one_line(item.text, 2 * _GIST)
        lines = cut_lines(styled((text, BAD if item.error else "")).wrap(width), 4, width)
        if item.kind == "question" and item.arguments:
            lines.append(
                styled(("» ", WARNING), headline(parsed(item.arguments), _GIST)).truncate(width, ellipsis=True)
            )
    else:
        lines = [_result(item)]
        if lines[0].cell_length > max(room, 0):
            lines = [lines[0].truncate(width, ellipsis=True)]
            return Content(), lines
    if len(lines) == 1 and lines[0].cell_length <= room:
        return lines[0], ()
    return Content(), cut_lines(list(lines), most, width)


def reply_lines(text: str, width: int) -> list[Content]:
    from backedge.tui.widgets.markdown import markdown_lines  # It is slow to import, and many graphs have no replies.

    return markdown_lines(text, width)


def _result(item: Item) -> Content:
    if item.error:
        return styled((f"✗ {'invalid: ' * (item.kind == 'request')}{one_line(item.error, _GIST)}", BAD))
    if item.kind == "request":
        return styled(("no result" if item.path else "", MUTED))
    if item.kind == "agent" and (item.is_handover or not item.text):
        return Content()
    if use := _store_use(item):
        if use.hits is None:
            return styled(("← " if use.value else "", MUTED), use.value)
        found = (f"{plural(use.hits, 'hit')} ", GOOD) if use.hits else ("no hits", WARNING)
        return styled(("→ ", MUTED), found, use.value)
    value = parsed(item.text)
    return styled(
        ("→ ", MUTED), preview(value, _GIST) if isinstance(value, dict | list) else one_line(item.text, _GIST)
    )


def store_text(item: Item) -> Content:
    return styled(heading(item), _result(item))


def _store_use(item: Item) -> StoreUse | None:
    return item.call.activity.store if item.call else None


def _arguments(text: str) -> str:
    value = parsed(text)
    if not isinstance(value, dict):
        return one_line(text, _GIST)
    edited = edit_keys(value) or ()
    named = (f"{key}={preview(part, 80)}" for key, part in islice(value.items(), 12) if key not in edited)
    return one_line(", ".join(named), _GIST)


def edit_keys(arguments: Value) -> tuple[str, str] | None:
    """Returns the names of a pair of texts such as `old_string` and `new_string`, by which tools edit a file."""
    if not isinstance(arguments, dict):
        return None
    pairs = ((key, f"new{key[3:]}") for key in arguments if key.startswith("old"))
    return next((pair for pair in pairs if all(isinstance(arguments.get(key), str) for key in pair)), None)


def edit_lines(old: str, new: str) -> Iterator[Content]:
    styles = {"-": BAD, "+": GOOD, "@": INFO}
    for line in islice(unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=2), 3, None):
        yield styled(("⋯" if line[0] == "@" else f"{line[0]} {line[1:]}", styles.get(line[0], MUTED)))
