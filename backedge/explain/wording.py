"""Short, safe phrases for values, changes and steps. Both front ends use them, so both say the same."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from backedge.explain.diff import pair_items
from backedge.model import ABSENT, CALLER, END, START, Change, Crossing, Entry, Object, Path, Step, Unknown, Value
from backedge.model.messages import as_message, is_conversation
from backedge.model.values import MAX_DEPTH
from backedge.text import ELLIPSIS, one_line, plural

_KIND_LABELS = {"input": "input", "update": "edit", "fork": "fork", "loop": "step", "unknown": "unknown"}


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
    if message := as_message(inner):
        inner = message.text
    if value is ABSENT:
        return ""
    return one_line(inner, limit) if isinstance(inner, str) else preview(value, limit)


def summary(change: Change) -> str:
    """What happened to a channel, in words that tell appending from replacing."""
    old, new = change.before, change.after
    if change.effect == "unchanged":
        return "written, unchanged"
    if isinstance(old, Unknown) or isinstance(new, Unknown):
        return "written, value not known"
    if change.effect == "add":
        terms = [0 if old is ABSENT else old, *(write.value for write in change.writes)]
        spelled = (
            " + ".join(map(preview, terms)) if len(terms) <= 4 else f"{preview(terms[0])} + {len(terms) - 1} writes"
        )
        return f"added: {spelled} → {preview(new)}"
    if change.effect == "append":
        had, noun = (0 if old is ABSENT else len(old)), _noun(new)
        return f"appended {len(new) - had:,} to {had:,} → {plural(len(new), noun)}"
    if change.effect == "merge":
        return _merged(old, new)
    if new is ABSENT:
        return "cleared"
    verb = {"set": "set", "replace": "replaced", "overwrite": "overwritten", "edit": "edited"}[change.effect]
    if isinstance(old, list) and isinstance(new, list):
        return f"{verb}: {len(old):,} → {plural(len(new), _noun(new))}"
    return verb


def node_name(node: str) -> str:
    return {START: "START", END: "END", CALLER: "the caller"}.get(node) or one_line(node, 60)


def node_list(nodes: Iterable[str]) -> str:
    """Names, with the tasks of one node counted: `fetch ×3, merge`."""
    counted = ((node_name(node), len(list(tasks))) for node, tasks in groupby(nodes))
    return ", ".join(name if count == 1 else f"{name} ×{count:,}" for name, count in counted)


def label(entry: Entry, nodes: Iterable[str]) -> str:
    """What produced a checkpoint."""
    return node_list(nodes) or _KIND_LABELS[entry.kind]


def what_next(step: Step) -> str:
    """Where the run goes from a step, and by which edge."""
    if step.record.problem:
        return "next: not known"
    if not step.next:
        ended = [edge.source for edge in step.exits if edge.target == END]
        return f"next: END, from {node_list(ended)}" if ended else "next: nothing"
    phrases = []
    for node, tasks in groupby(step.next):
        phrases.append(node_list(tasks) + _by([edge for edge in step.exits if edge.target == node], step))
    return f"next: {'; '.join(phrases)}"


def departure(path: tuple[str, ...]) -> str:
    return f"{'/'.join(map(node_name, path))} ran last, and left its subgraph with a command to the parent"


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


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def short_id(id_: str) -> str:
    """The end of an id: checkpoint ids start with the time, and so start alike."""
    return one_line(id_ if len(id_) <= 16 else ELLIPSIS + id_[-8:])


def _by(edges: list[Crossing], step: Step) -> str:
    if not edges:
        return ""
    conditional = {edge.link for edge in step.graph.edges if edge.conditional} if step.graph else set()
    if any(edge.back for edge in edges):
        edges, kind = [edge for edge in edges if edge.back], "back-edge"
    else:
        kind = "conditional edge" if all((edge.source, edge.target) in conditional for edge in edges) else "edge"
    return f", by the {kind}{'s' if len(edges) > 1 else ''} from {node_list(edge.source for edge in edges)}"


def _noun(value: Value) -> str:
    return "character" if isinstance(value, str) else "message" if is_conversation(value) else "item"


def _merged(old: Value, new: Value) -> str:
    if isinstance(old, list) and isinstance(new, list):
        pairs = list(pair_items(old, new))
        replaced = "replaced by id" if is_conversation(old) else "changed"
        counts = {
            "added": sum(i is None for i, _ in pairs),
            replaced: sum(None not in pair for pair in pairs),
            "removed": sum(j is None for _, j in pairs),
        }
        done = ", ".join(f"{count:,} {verb}" for verb, count in counts.items() if count)
        return f"merged: {done} → {plural(len(new), _noun(new or old))}"
    if isinstance(old, dict) and isinstance(new, dict):
        return f"merged: {len(old):,} → {plural(len(new), 'key')}"
    return "merged"


def _pieces(value: Value, limit: int, depth: int) -> Iterator[str]:
    if depth > MAX_DEPTH:
        yield ELLIPSIS
    elif isinstance(value, Object) and (message := as_message(value)):
        calls = "".join(f" → {call.name}({call.args[:limit]})" for call in message.tool_calls[:limit])
        yield (
            f"remove {message.id}"
            if message.role == "remove"
            else f"{message.role}: {message.text[: limit + 1]}{calls}"
        )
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
