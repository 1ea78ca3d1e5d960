"""Each call that the step made to a model or a tool: what went in, what came back, and what it took."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from textual import work

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.history.calls import calls_from, calls_to, reuse_mark
from backedge.history.prices import Prices
from backedge.history.requests import RequestChange, call_before, change_between
from backedge.history.usage import usage_of_call
from backedge.model import Call
from backedge.model.wording import duration, node_name
from backedge.tui.keys import Keymap, spell
from backedge.tui.state.view import View
from backedge.tui.styles import KEY, MUTED, NAME, STRONG, joined, styled
from backedge.tui.tabs.base import Tab
from backedge.tui.widgets.calls import call_mark, call_rows
from backedge.tui.widgets.rows import Row, note, paged

Changes = dict[float, RequestChange]
"""For model calls, by when they started."""
_MOST_COMPARED = 100


class CallsTab(Tab):
    TITLE = "Calls"

    def __init__(
        self, prices: Prices, read: Callable[[Callable[[], Changes]], Awaitable[Changes]], keys: Keymap
    ) -> None:
        """`read` runs a job that reads the database."""
        super().__init__()
        self._prices, self._read, self._keys = prices, read, keys
        self._changes: Changes = {}

    def has_content(self, view: View) -> bool:
        return any(_calls(view))

    def basis(self, view: View) -> tuple[object, ...]:
        return (*super().basis(view), _is_dead_end(view), view.marked)

    @property
    def call_id(self) -> str:
        """With no cursor, that of the step's only call."""
        made, since = _calls(self.view)
        keys = [key for key in self.address if isinstance(key, tuple) and key[0] in ("made", "since")]
        chosen = [(made if group == "made" else since)[index] for group, index in keys[:1]] or [*made, *since]
        return chosen[0].id if len(chosen) == 1 else ""

    def basis_changed(self) -> None:
        if self.has_content(self.view):
            self._compare()

    def rows(self, view: View) -> Iterator[Row]:
        made, since = _calls(view)
        if not made:
            yield note("No call to a model or a tool was recorded in this step.")
        yield from self._rows("made", made)
        if since:
            yield Row(styled(("Since this checkpoint", STRONG)), key="since")
            yield from self._rows("since", since)
        if view.can_rerun and any(call.replay.path for call in (*made, *since)):
            commands = (self._keys.commands[id_] for id_ in ("call.again", "call.answer", "call.try"))
            hints = (styled((spell(each.keys[0]), KEY), (f" {each.label}", MUTED)) for each in commands if each.keys)
            yield Row(joined(hints, "  "), key="keys")

    @work(exclusive=True)
    async def _compare(self) -> None:
        with suppress(BackedgeError):  # The screen says elsewhere why the database cannot be read.
            self._changes = await self._read(partial(_changes, self.view))
            self.rebuild()

    def _rows(self, group: str, calls: Sequence[Call]) -> Iterator[Row]:
        return paged((self._row((group, n), call, len(calls) < 4) for n, call in enumerate(calls)), total=len(calls))

    def _row(self, key: tuple[str, int], call: Call, opened: bool) -> Row:
        text = styled((f"{call.kind} ", MUTED), (one_line(call.name, 60), NAME), (f" in {node_name(call.node)}", MUTED))
        time = "inferred" if call.inferred else "" if call.replay.reuse else duration(call.seconds)
        spent = joined(
            [
                call_mark(call.replay.reuse, reuse_mark(call), call.id in self.view.marked),
                (time, MUTED),
                (str(usage_of_call(call, self._prices)), MUTED),
            ]
        )
        return Row(text, key, partial(call_rows, call, self._changes.get(call.started_at)), opened, 2, aside=spent)


def _is_dead_end(view: View) -> bool:
    return bool(view.step and view.thread and not view.thread.timeline.is_continued(view.step.id))


def _calls(view: View) -> tuple[list[Call], list[Call]]:
    """Those that produced the step, and those of tasks that have produced none: they run, wait or failed."""
    if view.step is None:
        return [], []
    return calls_to(view.step), calls_from(view.step) if _is_dead_end(view) else []


def _changes(view: View) -> Changes:
    made, since = _calls(view)
    return {
        call.started_at: change_between(earlier, call)
        for call in [*made, *since][:_MOST_COMPARED]
        if view.thread and view.step and call.kind == "model" and not call.inferred
        if (earlier := call_before(view.thread, view.line, view.step.entry, call))
    }
