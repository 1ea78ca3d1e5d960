"""What the shown step did: who wrote what, what each reducer made of it, and what was asked and answered."""

from collections.abc import Iterator
from functools import partial

from rich.cells import cell_len
from textual.content import Content

from backedge.history.wording import departure, summary
from backedge.model import ABSENT, Change, Step, Unknown
from backedge.model.values import same
from backedge.model.wording import node_list, node_name
from backedge.text import one_line
from backedge.tui.ink import BAD, GOOD, INFO, MUTED, NAME, STRONG, WARNING, ink
from backedge.tui.state.view import View
from backedge.tui.tabs.base import RevealingTab
from backedge.tui.widgets.deltas import delta_rows
from backedge.tui.widgets.rows import Row, paged
from backedge.tui.widgets.values import value_row

_EFFECT_STYLES = {"append": GOOD, "add": GOOD, "merge": GOOD, "set": "", "unchanged": MUTED}
"""What may have lost the old value is in the warning colour."""
_WRITES_PAGE = 10
_MARGINS = 6
"""The cursor, the scrollbar, the marker, and the gap before an aside."""


class DiffTab(RevealingTab):
    TITLE = "Diff"

    def rows(self, view: View) -> Iterator[Row]:
        if (step := view.step) is None:
            yield Row(ink(("No step is stored yet.", MUTED)), lines=None)
            return
        for caveat in step.caveats:
            yield Row(ink((f"! {caveat}", WARNING)), key=("caveat", caveat), lines=None, hang=2)
        for number, path in enumerate(step.departed):
            yield Row(ink((f"↑ {departure(path)}", MUTED)), key=("departed", number), lines=None, hang=2)
        if step.checkpoint.input is not ABSENT:
            yield value_row(("input  ", STRONG), step.checkpoint.input, key=("input",), opened=True)
        yield from paged(_past_tries(step))
        changes = [change for change in step.changes if change.effect != "unchanged"]
        for change in changes:
            yield Row(
                partial(_headline, change),
                key=change.channel,
                children=partial(_details, change) if _has_details(change) else None,
                opened=True,
                lines=3,
                aside=self._fitting_origin(change, step),
                value=change.after,
                path=(change.channel,),
            )
        yield from _rest_of_state(step, {change.channel for change in changes})
        yield from paged(_stops(step))

    def on_resize(self) -> None:
        self.set_rows(partial(self.rows, self.view))

    def _fitting_origin(self, change: Change, step: Step) -> Content | None:
        """The fullest form that fits beside the headline. The shortest takes a line of its own if it must."""
        room = self.size.width - _MARGINS - _headline(change).cell_length
        forms = _origins(change, step)
        form = next((form for form in forms if cell_len(form) <= room), forms[-1])
        return ink((form, MUTED)) if form else None


def _headline(change: Change) -> Content:
    effect = (summary(change), _EFFECT_STYLES.get(change.effect, WARNING))
    return ink((one_line(change.channel, 60), NAME), " ", effect)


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


def _details(change: Change) -> Iterator[Row]:
    if not _writes_are_evident(change):
        yield from paged(_writes(change), _WRITES_PAGE, len(change.writes))
    if change.effect != "add":
        before = [] if change.before is ABSENT and change.effect == "append" else change.before
        yield from delta_rows(before, change.after, (change.channel,))


def _writes_are_evident(change: Change) -> bool:
    """Whether the only write is just what the difference shows."""
    if len(change.writes) != 1:
        return not change.writes
    written = change.writes[0].value
    if change.effect == "append":
        return same(written, change.after[0 if change.before is ABSENT else len(change.before) :])
    return same(written, change.after)


def _writes(change: Change) -> Iterator[Row]:
    for index, write in enumerate(change.writes, 1):
        order = f"{index}. " if len(change.writes) > 1 else ""
        label = (f"{order}{node_name(write.node)} wrote ", MUTED)
        yield value_row(label, write.value, key=("write", index), path=(change.channel,), in_state=False)


def _rest_of_state(step: Step, changed: set[str]) -> Iterator[Row]:
    written = {change.channel: change for change in step.changes}
    rest = [channel for channel in dict.fromkeys([*step.values, *written]) if channel not in changed]
    unknown = [name for name in rest if any(isinstance(side.get(name), Unknown) for side in (step.before, step.values))]

    def row(channel: str) -> Row:
        change = written.get(channel)
        note = f"(written by {node_list(write.node for write in change.writes) or 'an edit'}) " if change else ""
        label = ink((f"{one_line(channel, 60)} ", INFO), (note, MUTED))
        return value_row(label, step.values.get(channel, ABSENT), key=channel, path=(channel,))

    for words, channels in (("unchanged", [name for name in rest if name not in unknown]), ("not known", unknown)):
        if channels:
            rewritten = sum(channel in written for channel in channels)
            text = f"{len(channels):,} {words}" + (f", {rewritten:,} of them written" if rewritten else "")
            yield Row(ink((text, MUTED)), key=(words,), children=partial(map, row, channels))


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
