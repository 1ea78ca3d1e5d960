"""Phrases for changes and steps. Both front ends use them, so both say the same."""

from collections.abc import Iterable
from itertools import groupby

from backedge.base.text import plural
from backedge.history.diff import pair_items, reorderings
from backedge.history.timeline import Line
from backedge.model import ABSENT, END, Change, Crossing, Entry, Step, Unknown, Value
from backedge.model.messages import is_conversation
from backedge.model.values import same
from backedge.model.wording import node_list, node_name, preview

_KIND_LABELS = {"input": "input", "update": "edit", "fork": "fork", "loop": "step", "unknown": "unknown"}


def summary(change: Change) -> str:
    """What happened to a channel, in words that tell appending from replacing."""
    old, new = change.before, change.after
    if change.effect == "unchanged":
        return "written, unchanged"
    if isinstance(old, Unknown) or isinstance(new, Unknown):
        return "written, value not known"
    if change.effect == "add":
        terms = [preview(write.value) for write in change.writes]
        signed = " ".join(term if term.startswith("-") else f"+{term}" for term in terms)
        added = signed if 0 < len(terms) <= 3 else plural(len(terms), "write")
        return f"{added} ({preview(0 if old is ABSENT else old)} → {preview(new)})"
    if change.effect == "append":
        had, noun = (0 if old is ABSENT else len(old)), _noun(new)
        return f"+{plural(len(new) - had, noun)} ({had:,} → {len(new):,})"
    if same(old, new) and any(reorderings(old, new)):
        return "reordered"
    if change.effect in ("replace", "merge") and same(old, new):
        return "written, a mask hides any change"
    if change.effect == "merge":
        return _merged(old, new)
    if new is ABSENT:
        return "cleared"
    verb = {"set": "set", "replace": "replaced", "overwrite": "overwritten", "edit": "edited"}[change.effect]
    if isinstance(old, list) and isinstance(new, list):
        return f"{verb}: {len(old):,} → {plural(len(new), _noun(new))}"
    return verb


def amount(value: list[Value] | dict[Value, Value]) -> str:
    return plural(len(value), "key" if isinstance(value, dict) else _noun(value))


def label(entry: Entry, nodes: Iterable[str]) -> str:
    """What produced a checkpoint."""
    return node_list(nodes) or ("reroute" if entry.is_reroute else _KIND_LABELS[entry.kind])


def full_label(entry: Entry, nodes: Iterable[str]) -> str:
    """With the subgraphs that it is in."""
    return "/".join([*entry.namespace, label(entry, nodes)])


def from_cache(step: Step) -> str:
    if not step.cached:
        return ""
    return "from the cache" if len(step.cached) == len(step.tasks) else f"{node_list(step.cached)} from the cache"


def what_next(step: Step) -> str:
    """Where the run goes from a step, and by which edge."""
    if step.checkpoint.problem:
        return "next: not known"
    if not step.next:
        ended = [edge.source for edge in step.exits if edge.target == END]
        return f"next: END, from {node_list(ended)}" if ended else "next: nothing"
    phrases = []
    for node, tasks in groupby(step.next):
        phrases.append(node_list(tasks) + _by([edge for edge in step.exits if edge.target == node], step))
    return f"next: {'; '.join(phrases)}"


def what_after_hooks(hooks: Line) -> str:
    """Says where the run goes once these steps of middleware, which are folded away, have run."""
    targets = node_list(target for _, target in hooks[-1].flow.pending)
    return f"next: {targets or 'END'}, after {plural(len(hooks), 'hook')}"


def departure(path: tuple[str, ...]) -> str:
    return f"{'/'.join(map(node_name, path))} ran last, and left its subgraph with a command to the parent"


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


def cut_text(last: Entry, reason: str) -> str:
    """Says where a recording that is not whole ends, and why."""
    return f"The recording is not whole, and ends at step {last.step}. {reason}"
