"""Short, safe phrases for values, nodes and amounts."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from backedge.base.text import ELLIPSIS, one_line
from backedge.model import ABSENT, CALLER, END, START, Object, Path, Unknown, Value
from backedge.model.messages import as_message, from_shorthand
from backedge.model.topology import EdgeKey
from backedge.model.values import MAX_DEPTH, OMITTED

NOT_RUN = "Nothing was run or stored."
UNKEPT_ERROR = "The error was not stored, since the thread is encrypted."


def preview(value: Value, limit: int = 80) -> str:
    """One printable line of at most `limit` characters. Its cost follows the limit, not the value."""
    text = ""
    for piece in _pieces(value, limit, 0):
        text += piece
        if len(text) > limit:
            break
    return one_line(text, limit)


def headline(value: Value, limit: int = 80) -> str:
    """An input in short: its text, if that is all that it holds."""
    inner = value
    while isinstance(inner, dict | list) and len(inner) == 1:
        inner = next(iter(inner.values())) if isinstance(inner, dict) else inner[0]
    if message := as_message(from_shorthand(inner)):
        inner = message.text
    if value is ABSENT:
        return ""
    return one_line(inner, limit) if isinstance(inner, str) else preview(value, limit)


def node_name(node: str) -> str:
    return {START: "START", END: "END", CALLER: "the caller"}.get(node) or one_line(node, 60)


def who(node: str) -> str:
    """A node as the subject of a sentence."""
    return "The input" if node == START else node_name(node)


def node_list(nodes: Iterable[str]) -> str:
    """Names, with the tasks of one node counted: `fetch ≡3, merge`."""
    counted = ((node_name(node), len(list(tasks))) for node, tasks in groupby(nodes))
    return ", ".join(name if count == 1 else f"{name} ≡{count:,}" for name, count in counted)


def path_text(path: Path) -> str:
    """`docs[0].source`."""
    text = "".join(
        f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{preview(key, 40)}]" for key in path
    )
    return text.removeprefix(".")


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    return f"{seconds:.1f} s" if seconds < 90 else f"{seconds / 60:.1f} min"


def running_time(seconds: int) -> str:
    """Words a time that is still counting. Under a second is not worth a word."""
    return "" if not seconds else f"{seconds} s" if seconds < 60 else f"{seconds // 60} min {seconds % 60} s"


def dollars(cost: float | None) -> str:
    """A sum over threads is mostly at list prices, and may lack calls that have none."""
    return "" if cost is None else f"≈${cost:,.{2 if cost >= 1 else 4}f}"


def time_taken(seconds: float | None) -> str:
    return "" if seconds is None else duration(seconds)


def edge_text(edge: EdgeKey) -> str:
    namespace, source, target = edge
    return f"{'/'.join(map(node_name, (*namespace, source)))} → {node_name(target)}"


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def short_id(id_: str) -> str:
    """The end of an id: checkpoint ids start with the time, and so start alike."""
    return one_line(id_ if len(id_) <= 16 else ELLIPSIS + id_[-8:])


def _pieces(value: Value, limit: int, depth: int) -> Iterator[str]:
    if depth > MAX_DEPTH:
        yield ELLIPSIS
    elif isinstance(value, Object) and (message := as_message(value)):
        calls = "".join(
            f" {'✗ invalid' if call.problem else '→'} {call.name}({call.args[:limit]})"
            for call in message.tool_calls[:limit]
        )
        yield (
            f"remove {message.id}"
            if message.role == "remove"
            else f"{message.role}: {message.text[: limit + 1]}{calls}"
        )
    elif isinstance(value, Object) and value.module == OMITTED:
        yield value.name
    elif isinstance(value, Object):
        bare = value.fields.keys() in ({"value"}, {"args"})
        labelled = (("" if bare else f"{key}=", part) for key, part in value.fields.items())
        yield from _enclosed(f"{value.name}(", labelled, ")", limit, depth)
    elif isinstance(value, dict):
        keyed = ((f"{key if isinstance(key, str) else preview(key, limit)}: ", part) for key, part in value.items())
        yield from _enclosed("{", keyed, "}", limit, depth)
    elif isinstance(value, list | tuple):
        yield from _enclosed("[", (("", part) for part in value), "]", limit, depth)
    else:
        yield _scalar(value, limit)


def _enclosed(start: str, items: Iterable[tuple[str, Value]], end: str, limit: int, depth: int) -> Iterator[str]:
    yield start
    for index, (prefix, part) in enumerate(items):
        yield (", " if index else "") + prefix[: limit + 1]
        yield from _pieces(part, limit, depth + 1)
    yield end


def _scalar(value: Value, limit: int) -> str:
    if value is ABSENT:
        return "(no value)"
    if isinstance(value, Unknown):
        return f"(not known: {value.reason})"
    if isinstance(value, str):
        return json.dumps(value[: limit + 1], ensure_ascii=False)
    return repr(value[: limit + 1] if isinstance(value, bytes) else value)
