"""What the shown step did: who wrote what, what each reducer made of it, and what was asked and answered."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from rich.cells import cell_len
from textual.content import Content

from backedge.base.text import one_line
from backedge.history.wording import amount, departure, summary
from backedge.model import ABSENT, Change, Path, Step, Unknown, Value
from backedge.model.messages import is_conversation
from backedge.model.values import parts, same
from backedge.model.wording import node_list, node_name
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, GOOD, INFO, MUTED, NAME, STRONG, WARNING, styled
from backedge.tui.tabs.base import RevealingTab
from backedge.tui.widgets.deltas import delta_rows
from backedge.tui.widgets.rows import Row, note, paged
from backedge.tui.widgets.values import stale_mark, value_row

_EFFECT_STYLES = {"append": GOOD, "add": GOOD, "merge": GOOD, "set": "", "unchanged": MUTED}
"""What may have lost the old value is in the warning colour."""
_WRITES_PAGE = 10
_BRIEF_LINES = 3
_MARGINS = 6
"""The cursor, the scrollbar, the marker, and the gap before an aside."""


class DiffTab(RevealingTab):
    TITLE = "Diff"
    FILLS_ROOM = True
    is_beside_state = False
    is_brief = False
    """It has only a few lines, which go to what each reducer did."""

    def rows(self, view: View) -> Iterator[Row]:
        if (step := view.step) is None:
            yield note("No step is stored yet.")
            return
        if self.is_brief:
            yield from _in_brief(step, view.stale)
            return
        for caveat in step.caveats:
            yield Row(styled((f"! {caveat}", WARNING)), key=("caveat", caveat), lines=None, hang=2)
        for number, path in enumerate(step.departed):
            yield Row(styled((f"↑ {departure(path)}", MUTED)), key=("departed", number), lines=None, hang=2)
        if step.checkpoint.input is not ABSENT:
            yield value_row(("input  ", STRONG), step.checkpoint.input, key=("input",), opened=True)
        yield from paged(_past_tries(step))
        changes = _changed(step)
        yield from (self._change_row(change, step) for change in changes)
        yield from _rest_of_state(
            step, {change.channel for change in changes}, view.stale, unfolds=not self.is_beside_state
        )
        yield from paged(_stops(step))

    def basis(self, view: View) -> tuple[object, ...]:
        return (*super().basis(view), self.is_beside_state, self.is_brief)

    def brief_height(self, view: View) -> int:
        return min(len(list(_in_brief(view.step, view.stale))), _BRIEF_LINES) if view.step else 1

    def on_resize(self) -> None:
        self.rebuild()

    def _change_row(self, change: Change, step: Step) -> Row:
        """The fullest origin that fits stands beside the headline. If none does, it stands beside the result."""
        headline, forms = _headline(change), _origins(change, step)
        fitting = next(
            (form for form in forms if cell_len(form) <= self.size.width - _MARGINS - headline.cell_length), None
        )
        is_moved = fitting is None and _has_details(change) and _is_reduced(change)
        origin = styled((forms[-1] if fitting is None else fitting, MUTED))
        details = partial(_details, change, origin if is_moved else None) if _has_details(change) else None
        aside = None if is_moved else origin or None
        return Row(headline, change.channel, details, True, 3, aside=aside, value=change.after, path=(change.channel,))


def _rank(change: Change) -> int:
    """Ranks changes: what was said, then other results, then what only accumulates, then counters and blanks."""
    value = change.after
    if is_conversation(value) or (isinstance(value, str) and " " in value):
        return 0
    if change.effect == "add" or value is ABSENT or (isinstance(value, str | list | dict) and not value):
        return 4
    return 3 if change.effect == "append" else 1 if parts(value) else 2


def _changed(step: Step) -> list[Change]:
    return sorted((change for change in step.changes if change.effect != "unchanged"), key=_rank)


def _in_brief(step: Step, stale: Mapping[str, int]) -> Iterator[Row]:
    changes = _changed(step)
    for change in changes:
        reducer = f" by {one_line(change.reducer, 60)}" if change.reducer else ""
        text = styled(_headline(change), (reducer + ", inferred" * change.inferred, MUTED))
        yield Row(text, change.channel, value=change.after, path=(change.channel,))
    if not changes:
        yield Row(styled((step.caveats[0], WARNING) if step.caveats else ("No channel changed.", MUTED)))
    if names := [name for name in stale if step.values[name] and not isinstance(step.values[name], int | Unknown)]:
        turns = {stale[name] for name in names}
        mark = stale_mark(turns.pop()) if len(turns) == 1 else styled(("from earlier turns", WARNING))
        yield Row(styled((one_line(", ".join(names), 30), INFO), " ", mark), ("stale",))


def _headline(change: Change) -> Content:
    effect = (summary(change), _EFFECT_STYLES.get(change.effect, WARNING))
    return styled((one_line(change.channel, 60), NAME), " ", effect)


def _origins(change: Change, step: Step) -> list[str]:
    """The reducer, and the nodes whose writes went through it; then the same without what goes without saying."""
    if change.inferred:
        reducer = f"{change.reducer}, inferred" if change.reducer else "inferred"
    else:
        reducer = change.reducer or ("" if change.effect == "edit" else "no reducer")
    writers = one_line(node_list(write.node for write in change.writes), 80)
    reducer = one_line(reducer, 60)
    forms = [" ← ".join(filter(None, [reducer, writers]))]
    is_only_node = len(step.tasks) == 1  # The panel's title names it.
    if is_only_node:
        forms.append(reducer)
    if not change.reducer and not change.inferred:
        forms.append("" if is_only_node or not writers else f"← {writers}")
    return forms


def _has_details(change: Change) -> bool:
    """A sum of one write is spelled out in its headline."""
    return change.effect != "add" or len(change.writes) > 1


def _is_reduced(change: Change) -> bool:
    return change.effect in ("append", "merge", "add") or bool(change.reducer)


def _details(change: Change, origin: Content | None) -> Iterator[Row]:
    old, new, path = change.before, change.after, (change.channel,)
    if not _is_reduced(change):
        if len(change.writes) > 1 or (change.writes and not same(change.writes[0].value, new)):
            yield from paged(_writes(change), _WRITES_PAGE, len(change.writes))
        yield from delta_rows(old, new, path)
        return
    yield _side("before", old, path)
    added = _only_additions(change)
    if added is None:
        yield from paged(_writes(change), _WRITES_PAGE, len(change.writes))
    else:
        rows = (
            value_row(
                styled(("write  " if n == added[0] else " " * 7, MUTED), ("+ ", GOOD)),
                new[n],
                key=("added", n - added[0]),
                path=(*path, n),
                style=GOOD,
                hang=2,
            )
            for n in added
        )
        yield from paged(rows, _WRITES_PAGE, len(added))
    yield replace(_side("after", new, path), aside=origin)
    if change.effect != "add" and added is None and not (change.effect == "append" and change.writes):
        yield from delta_rows([] if old is ABSENT and isinstance(new, list) else old, new, path)


def _side(name: str, value: Value, path: Path) -> Row:
    """Shows what a reducer was given or gave back. A container is counted, and unfolds on request."""
    row = value_row((name.ljust(7), MUTED), value, key=name, path=path, in_state=name == "after")
    text = styled((name.ljust(7), MUTED), amount(value)) if isinstance(value, list | dict) else row.text
    return replace(row, text=text, lines=1, fills="no")


def _only_additions(change: Change) -> range | None:
    """Gives the new indexes of a list to which one write was appended, where the items say all that it did."""
    if change.effect != "append" or len(change.writes) != 1 or not isinstance(change.after, list):
        return None
    had, written = 0 if change.before is ABSENT else len(change.before), change.writes[0].value
    # A messages reducer turns what is written into messages, which are the plainer way to show it.
    is_plain = is_conversation(change.after) or same(written, change.after[had:])
    return range(had, len(change.after)) if is_plain else None


def _writes(change: Change) -> Iterator[Row]:
    for index, write in enumerate(change.writes, 1):
        label = (f"{index}. {node_name(write.node)} wrote " if len(change.writes) > 1 else "write  ", MUTED)
        yield value_row(label, write.value, key=("write", index), path=(change.channel,), in_state=False)


def _rest_of_state(step: Step, changed: set[str], stale: Mapping[str, int], *, unfolds: bool) -> Iterator[Row]:
    written = {change.channel: change for change in step.changes}
    rest = [channel for channel in dict.fromkeys([*step.values, *written]) if channel not in changed]
    unknown = [name for name in rest if any(isinstance(side.get(name), Unknown) for side in (step.before, step.values))]

    def row(channel: str) -> Row:
        change = written.get(channel)
        writers = f"(written by {node_list(write.node for write in change.writes) or 'an edit'}) " if change else ""
        label = styled((f"{one_line(channel, 60)} ", INFO), (writers, MUTED), stale_mark(stale.get(channel)))
        return replace(
            value_row(label, step.values.get(channel, ABSENT), key=channel, path=(channel,)), lines=1, fills="no"
        )

    for words, channels in (("unchanged", [name for name in rest if name not in unknown]), ("not known", unknown)):
        if channels:
            old = sum(channel in stale for channel in channels)
            rewritten = sum(channel in written for channel in channels)
            text = f"{len(channels):,} {words}" + (f", {rewritten:,} of them written" if rewritten else "")
            yield Row(
                styled((text, MUTED), (f", {old:,} from an earlier turn" if old else "", WARNING)),
                key=(words,),
                children=partial(map, row, channels),
                fills="children" if unfolds else "no",
            )


def _past_tries(step: Step) -> Iterator[Row]:
    """What the step's tasks went through before they finished."""
    for task in step.tasks:
        node = node_name(task.node)
        if task.error:
            yield value_row((f"✗ an earlier try of {node} failed ", BAD), task.error, key=("tried", task.id))
        for index, interrupt in enumerate(task.interrupts):
            yield value_row((f"? {node} asked ", WARNING), interrupt.value, key=("asked", task.id, index))
        for index, answer in enumerate(task.answers):
            yield value_row((f"» {node} was told ", WARNING), answer, key=("told", task.id, index))


def _stops(step: Step) -> Iterator[Row]:
    """What stopped the tasks that started from this checkpoint."""
    for task in step.checkpoint.tasks:
        node = node_name(task.node)
        for index, interrupt in enumerate(task.interrupts):
            yield value_row((f"? then {node} asked ", WARNING), interrupt.value, key=("asks", task.id, index))
        if task.error:
            yield value_row((f"✗ then {node} failed ", BAD), task.error, key=("fails", task.id))
