"""What every tab of the inspector is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from backedge.model import Path, Value
from backedge.model.values import at
from backedge.tui.state.view import View
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

if TYPE_CHECKING:
    from backedge.tui.workbench import Workbench


@dataclass(frozen=True)
class Selection:
    path: Path
    """A channel, then keys. For something that the state does not hold, such as a removed item, its container's."""
    value: Value
    """What the shown step's state holds at `path`."""
    shown: Value
    """What the row shows, which may be an old value or a write."""


class Tab(RowView):
    TITLE: ClassVar[str]

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self.bench = bench
        self._built_from: tuple[object, ...] | None = None

    def rows(self, view: View) -> Iterable[Row]:
        """Called only while the tab is visible."""
        raise NotImplementedError

    def applies(self, view: View) -> bool:
        """Whether the strip offers the tab. Asked on every view, so it must be cheap."""
        return True

    def caption(self, view: View) -> str:
        return self.TITLE

    def basis(self, view: View) -> tuple[object, ...]:
        """What the rows depend on. They are built again only when it changes."""
        step = view.step
        # A task that asks or fails again leaves the entry as it was, so the notes and the phase count too.
        return (view.phase, step and (step.entry, step.graph, len(step.notes), len(step.own_notes)))

    @property
    def selection(self) -> Selection | None:
        row, step = self.current, self.bench.view.step
        return Selection(row.path, at(dict(step.values), row.path), row.value) if row and row.path and step else None

    def show(self, view: View) -> None:
        if (basis := self.basis(view)) != self._built_from:
            self._built_from = basis
            self.set_rows(partial(self.rows, view))
