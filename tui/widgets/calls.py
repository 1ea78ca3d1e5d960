"""Messages and calls as rows: a call's whole reply, its whole request, and what is new in that request."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.calls import arguments_of, parsed
from backedge.history.requests import FORMAT_KEYS, RequestChange, context_of, tool_name
from backedge.history.store_calls import store_use
from backedge.model import ABSENT, Call, Message, ToolCall, Value
from backedge.model.notes import Reuse
from backedge.model.values import at
from backedge.model.wording import path_text, preview
from backedge.tui.styles import ACCENT, BAD, GOOD, INFO, MUTED, STRONG, WARNING, Piece, cut, styled, time_bar
from backedge.tui.widgets.rows import Row, note, paged
from backedge.tui.widgets.values import value_row

MESSAGE_LINES = 14
_ROLE_STYLES = {"human": INFO, "ai": GOOD, "system": MUTED, "tool": WARNING}
_OPEN_UP_TO = 4
_BAR_CELLS = 8
_GLYPHS = {None: ("●", WARNING), "edited": ("✎", ACCENT), "masked": ("≈", GOOD), "exact": ("=", GOOD)}


def message_text(message: Message, mark: Piece = "") -> Content:
    """Who speaks, and under that what they say."""
    speaker = one_line(f"{message.role} · {message.name}" if message.name else message.role, 60)
    heading = styled(
        (speaker, f"bold {_ROLE_STYLES.get(message.role, INFO)}"), (" ✗ error" if message.failed else "", BAD), mark
    )
    return styled(heading, "\n", cut(message.text)) if message.text else heading


def call_text(call: ToolCall) -> Content:
    if call.problem:
        name = (f"✗ invalid call {one_line(call.name, 60)}", f"bold {BAD}")
        return styled(name, " ", cut(call.args), "\n", (one_line(call.problem, 300), BAD))
    return styled(("→ ", ACCENT), (one_line(call.name, 60), f"bold {ACCENT}"), " ", cut(call.args))


def call_mark(reuse: Reuse | None, mark: str, is_marked: bool, *, in_short: bool = False) -> Content:
    """Says that a call is to be made again, or else whether it was reused or made."""
    if is_marked:
        return styled(("⚑" if in_short else "⚑ to be made again", f"bold {ACCENT}"))
    glyph, style = _GLYPHS[reuse]
    return styled((glyph if in_short else f"{glyph} {mark}", style)) if mark else Content()


def call_rows(call: Call, change: RequestChange | None) -> Iterator[Row]:
    if call.error:
        yield Row(styled((f"✗ {one_line(call.error, 600)}", BAD)), "error", lines=4, value=call.error)
    if call.kind == "store":
        yield value_row(("given ", STRONG), arguments_of(call), key="given", opened=True)
        if (hits := store_use(call).hits) is not None:
            yield Row(styled((plural(hits, "hit"), STRONG if hits else WARNING)), "hits")
        yield from paged(value_row("", parsed(each.text), opened=len(call.reply) == 1) for each in call.reply)
        return
    if call.kind != "model":
        yield from _messages(call.prompt)
        if call.replay.headers:
            yield value_row(("headers ", STRONG), call.replay.headers, key="headers")
        if call.kind == "http" and (body := at(call.replay.arguments, ("body",))) not in ("", ABSENT):
            yield value_row(("body ", STRONG), body, key="body")
        yield from _messages(call.reply)
        return
    if call.reply:
        ending = f"stop reason: {one_line(call.stop_reason, 40)}" if call.stop_reason else ""
        yield _section("reply", ending, partial(_reply, call), opened=True)
    if call.inferred:
        yield note("Only the reply is stored: Backedge did not watch this run.", key="request")
        return
    if change:
        yield _section("since its last call", _in_short(change), partial(_change, change))
    yield from _request(call)
    count = plural(len(call.prompt), "message")
    yield _section("prompt", count, lambda: _messages(call.prompt), opened=len(call.prompt) <= _OPEN_UP_TO)


def _request(call: Call) -> Iterator[Row]:
    """Yields all of a request but its messages."""
    if call.settings.parameters is None:
        yield note("Its tools and parameters were not recorded.", key="parameters")
        return
    if tools := call.settings.tools:
        names = ", ".join(map(tool_name, tools))
        yield _section(plural(len(tools), "tool"), names, partial(_tools, tools), key="tools")
    for key in filter(call.settings.parameters.__contains__, FORMAT_KEYS):
        yield value_row(("response format ", STRONG), call.settings.parameters[key], key=key)
    if others := {key: value for key, value in call.settings.parameters.items() if key not in FORMAT_KEYS}:
        yield value_row(("parameters ", STRONG), others, key="parameters")
    if parts := context_of(call):
        total = sum(size for _, size in parts)
        largest = f"{parts[0][1] / total:.0%} {parts[0][0]}, of {plural(total, 'character')}"
        yield _section("context", largest, partial(_context, parts, total))


def _section(
    title: str, remark: str, rows: Callable[[], Iterator[Row]], *, opened: bool = False, key: str | None = None
) -> Row:
    return Row(
        styled((title, STRONG), (f" {one_line(remark, 300)}", MUTED)), key or title, lambda: paged(rows()), opened
    )


def _messages(messages: Sequence[Message], mark: Piece = "") -> Iterator[Row]:
    for message in messages:
        yield Row(partial(message_text, message, mark), lines=MESSAGE_LINES, value=message.text)
        yield from (Row(partial(call_text, call), lines=4, hang=2, value=call.args) for call in message.tool_calls)


def _reply(call: Call) -> Iterator[Row]:
    if not call.blocks:
        yield from _messages(call.reply)
        return
    for block in call.blocks:
        kind = str(at(block, ("type",)))
        if isinstance(words := block if isinstance(block, str) else at(block, (kind,)), str) and words:
            heading = (one_line(kind if isinstance(block, dict) else "text"), BAD if kind == "refusal" else GOOD)
            is_bare = isinstance(block, str) or block.keys() <= {"type", kind}
            yield Row(styled(heading, "\n", cut(words)), lines=MESSAGE_LINES, value=words if is_bare else block)
        elif kind not in ("text", "tool_call", "invalid_tool_call"):
            yield value_row((f"{one_line(kind.replace('_', ' '), 40)} ", INFO), block, key=None)
    first, *other_choices = call.reply
    yield from (Row(partial(call_text, each), lines=4, hang=2, value=each.args) for each in first.tool_calls)
    yield from _messages(other_choices)


def _tools(schemas: Sequence[Value]) -> Iterator[Row]:
    for index, schema in enumerate(schemas):
        inner = at(schema, ("function",))
        label = (f"{one_line(tool_name(schema), 60)} ", ACCENT)
        yield value_row(label, inner if isinstance(inner, dict) else schema, key=index)


def _context(parts: Sequence[tuple[str, int]], total: int) -> Iterator[Row]:
    for name, size in parts:
        share = styled(time_bar((0, size), (0, total), _BAR_CELLS), (f" {size / total:4.0%}", MUTED))
        yield Row(styled(name, (f" {size:,}", MUTED)), name, aside=share)


def _in_short(change: RequestChange) -> str:
    messages = [(len(change.added), "added"), (len(change.removed), "removed")]
    words = [f"{plural(count, 'message')} {verb}" for count, verb in messages if count]
    words += dict.fromkeys(f"{delta.path[0]} changed" for delta in change.settings)
    return ", ".join(words) or "nothing changed"


def _change(change: RequestChange) -> Iterator[Row]:
    for delta in change.settings:
        old, new = (preview(side, 200) if side is not ABSENT else "nothing" for side in (delta.old, delta.new))
        text = styled((f"{path_text(delta.path)} ", INFO), old, (" → ", MUTED), new)
        yield Row(text, lines=4, value={"before": delta.old, "after": delta.new})
    yield Row(styled((f"{plural(change.kept, 'message')} unchanged", MUTED)))
    yield from _messages(change.removed, (" − removed", BAD))
    yield from _messages(change.added, (" + new", ACCENT))
