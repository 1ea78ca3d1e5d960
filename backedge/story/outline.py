"""A story's turns, steps, calls and subagents as rows, and the choice of those that fit a page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, zip_longest

from backedge.base.text import one_line, plural
from backedge.history.calls import asked_tools
from backedge.history.conversation import Item
from backedge.history.instances import instance_of
from backedge.index.causes import error_in
from backedge.model.wording import duration, node_name
from backedge.story.telling import Story
from backedge.story.words import flat, joined

WIDTHS = (2_000, 600, 300, 160, 110)
"""The room for a row's text. The widest that lets every row fit is taken."""
_TROUBLE_WIDTH = 300
_GAP_CHARACTERS = 60
_SPEAKERS = {"human": "user", "ai": "assistant"}


@dataclass(eq=False, slots=True)
class Row:
    kind: str
    """An item's, or `step` for what a step wrote beside messages."""
    name: str
    step: int
    """The number of the root graph's step."""
    given: str = ""
    text: str = ""
    call: int | None = None
    item: Item | None = None
    parent: Row | None = None
    depth: int = 0
    is_trouble: bool = False

    def words(self, width: int) -> str:
        width = max(width, _TROUBLE_WIDTH) if self.is_trouble else width
        given = flat(self.given, max(width // 2, width - len(self.text)))
        text, name = flat(self.text, width - min(len(self.given), width // 2)), one_line(self.name, 80)
        mark = "✗ " if self.item and self.item.error else ""
        match self.kind:
            case "turn":
                return joined(name, text, _figures(self.item))
            case "message" | "step":
                return f"{name}: {text}" if text else name
            case "model":
                return f"{mark}{name}: {' '.join(filter(None, [text, given and f'→ {given}'])) or '(no text)'}"
            case "agent":
                return joined(f"{mark}{name}{given and f' ({given})'}{text and f' → {text}'}", _figures(self.item))
            case "question":
                return f"? {name} asked: {text} " + (f"» answered: {given}" if given else "» not answered")
            case "finding":
                return f"! {name}"
            case "node" | "change":
                return f"{mark}{name}{' failed:' if mark else ''} {text}"
        return f"{mark}{name}{'' if self.kind == 'http' else f'({given})'} → {text or '(no result)'}"

    def line(self, width: int) -> str:
        if self.kind == "turn":
            return self.words(width)
        number = f"#{self.call} " if self.call else ""
        return f"{self.step if self.depth == 1 else '':>4}  {'  ' * (self.depth - 1)}{number}{self.words(width)}"


@dataclass(frozen=True)
class Gap:
    """Rows that were left out."""

    rows: Sequence[Row]

    @property
    def steps(self) -> tuple[int, int]:
        return self.rows[0].step, self.rows[-1].step

    @property
    def calls(self) -> tuple[int, int] | None:
        numbers = [row.call for row in self.rows if row.call]
        return (min(numbers), max(numbers)) if numbers else None

    @property
    def trouble(self) -> int:
        return sum(row.is_trouble for row in self.rows)

    def line(self, width: int) -> str:
        parts = [plural(len(self.rows), "row"), _span("step", self.steps), _span("call", self.calls)]
        parts.append(f"{self.trouble:,} with trouble" if self.trouble else "")
        return f"      {'  ' * (max(self.rows[0].depth, 1) - 1)}… {', '.join(filter(None, parts))}"


def rows_of(story: Story) -> list[Row]:
    """A step that changed no message has a row of its own, so that any graph's route can be read."""
    steps: defaultdict[object, list[tuple[str, int]]] = defaultdict(list)
    turn_ids, turn_id = {turn.step_id for turn in story.conversation.turns}, ""
    for outline in story.history.line:
        entry = outline.entry
        turn_id = entry.id if entry.id in turn_ids else turn_id
        if entry.id in story.changes:
            steps[instance_of(entry) or turn_id].append((entry.id, entry.step))

    def follows(item: Item) -> bool:
        """Says whether an item came after the step at which it is shown, as a task that made no step does."""
        if first := story.history.timeline.outlines.get(item.first_id):
            return first.entry.anchor_id == item.step_id
        has_no_step = isinstance(item.key, tuple) and item.key[0] == item.step_id and not item.path
        return item.kind == "finding" or (has_no_step and item.kind != "change")

    def within(parent: Row, items: Sequence[Item], owner: object) -> Iterator[Row]:
        shown = {each.step_id for each in items if each.kind != "finding"}
        own = [(id_, number) for id_, number in steps.get(owner, ()) if story.changes[id_][1] or id_ not in shown][::-1]
        for item in chain(items, [None]):
            while own and (item is None or own[-1][0] < item.step_id or (own[-1][0] == item.step_id and follows(item))):
                id_, number = own.pop()
                (name, text), step = story.changes[id_], parent.step if parent.depth else number
                yield Row("step", name, step, text=text, parent=parent, depth=parent.depth + 1)
            if item:
                yield (row := _row(item, parent))
                if item.children or item.first_id:
                    first = story.history.timeline.outlines.get(item.first_id)
                    yield from within(row, item.children, first and instance_of(first.entry))

    rows = []
    for turn in story.conversation.turns:
        opens_with_message = bool(turn.children) and turn.children[0].kind == "message"
        text = "" if opens_with_message else turn.text
        rows.append(head := Row("turn", f"turn {turn.number}", turn.root_step, text=text, item=turn))
        rows += within(head, turn.children, turn.step_id)
    return rows


def fit(rows: Sequence[Row], room: int) -> tuple[list[Row | Gap], int]:
    """Returns what fits in so many characters, with the width of its rows.

    Rows are narrowed first. Then the outline keeps its trouble and its two ends, and folds the subagents.
    """
    for width in WIDTHS:
        if _fits(rows, width, room):
            return list(rows), width
    kept: set[Row] = set()

    def keep(candidates: Iterable[Row], room: int) -> int:
        """Keeps rows, each with those that hold it, until one does not fit. Returns the room that is left."""
        for row in candidates:
            needed = [each for each in _with_parents(row) if each not in kept]
            cost = sum(len(each.line(width)) + 1 for each in needed)
            if (cost := cost + _GAP_CHARACTERS * bool(needed and (row.is_trouble or row in folded))) > room:
                break
            kept.update(needed)
            room -= cost
        return room

    folded = {row.parent for row in rows if row.depth == 2}
    room -= 2 * _GAP_CHARACTERS
    trouble = [row for row in rows if row.is_trouble]
    distinct = list({(row.name, row.text[:30]): row for row in reversed(trouble)}.values())[::-1]
    room = room - room // 2 + keep(_from_both_ends(distinct), room // 2)
    room = keep(_from_both_ends([row for row in rows if row.depth <= 1]), room)
    keep(_from_both_ends(rows), room)
    runs = groupby(rows, kept.__contains__)
    return [each for is_kept, run in runs for each in (run if is_kept else [Gap(list(run))])], width


def _fits(rows: Sequence[Row], width: int, room: int) -> bool:
    return all((room := room - len(row.line(width)) - 1) >= 0 for row in rows)


def _from_both_ends(rows: Sequence[Row]) -> Iterator[Row]:
    half = len(rows) // 2
    return filter(None, chain.from_iterable(zip_longest(reversed(rows[half:]), rows[:half])))


def _with_parents(row: Row | None) -> Iterator[Row]:
    while row:
        yield row
        row = row.parent


def _row(item: Item, parent: Row) -> Row:
    call = item.caller or item
    row = Row(item.kind, item.name, item.root_step, item.arguments, item.error or item.text, call.number, item, parent)
    row.depth = parent.depth + 1
    if item.kind in ("model", "message"):
        asks = ", ".join(f"{each.name}({each.args})" for each in item.asks[:1])
        row.given = asked_tools(item.asks) if item.asks[1:] or item.kind == "model" else asks
        row.kind = "model" if item.asks else item.kind
        is_elsewhere = item.kind == "model" and item.node != "model"
        row.name = f"model in {node_name(item.node)}" if is_elsewhere else "model"
        row.name = _SPEAKERS.get(item.name, item.name) if item.kind == "message" else row.name
    elif item.kind == "agent":
        row.name = f"{call.name} → {item.name}" if item.caller else item.name
        row.given, row.text = ("", "") if item.is_handover else (item.arguments, call.error or item.text)
    elif item.kind in ("question", "change"):
        row.name = node_name(item.name) if item.name else "an edit"
    elif item.kind in ("task", "store"):
        row.name = f"{item.kind} {item.name}"
    is_error = item.error is not None or (item.kind == "tool" and error_in(item.text) is not None)
    row.is_trouble = is_error or item.kind in ("finding", "request", "question")
    return row


def _figures(item: Item | None) -> str:
    if item is None:
        return ""
    seconds, usage = item.seconds, item.usage
    tokens = f"{usage.tokens:,} tokens" if usage.tokens else ""
    return joined("" if seconds is None else duration(seconds), tokens, usage.dollars)


def _span(noun: str, ends: tuple[int, int] | None) -> str:
    if ends is None:
        return ""
    return f"{noun} {ends[0]}" if ends[0] == ends[1] else f"{noun}s {ends[0]} to {ends[1]}"
