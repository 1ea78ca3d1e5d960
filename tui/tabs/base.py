"""What the inspector's tabs have in common."""

from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from backedge.model import Path
from backedge.tui.state.view import View
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row


class Tab(RowView):
    TITLE: ClassVar[str]
    SHORT_TITLE: ClassVar[str] = ""

    def __init__(self) -> None:
        super().__init__()
        self.view = View("")
        self._built_from: tuple[object, ...] | None = None

    def rows(self, view: View) -> Iterable[Row]:
        """Called only while the tab is visible."""
        raise NotImplementedError

    def has_content(self, view: View) -> bool:
        """Says whether there is anything to see, or the strip dims the tab. It is asked on every view."""
        return True

    def basis(self, view: View) -> tuple[object, ...]:
        """What the rows depend on. They are built again only when it changes."""
        step = view.step
        # A task that asks or fails again leaves the entry as it was, so the notes and the phase count too.
        return (view.phase, view.stale, step and (step.entry, step.graph, len(step.notes), len(step.own_notes)))

    @property
    def call_id(self) -> str:
        """The id of the call under the cursor, if there is one."""
        return ""

    @property
    def selection(self) -> Row | None:
        """The row under the cursor, if it is about a part of the state."""
        return row if (row := self.current) and row.path else None

    def show(self, view: View) -> None:
        self.view = view
        if (basis := self.basis(view)) != self._built_from:
            self._built_from = basis
            self.rebuild()
            self.basis_changed()

    def basis_changed(self) -> None:
        """Is called once the rows have been built from a new basis."""

    def rebuild(self) -> None:
        self.set_rows(partial(self.rows, self.view))


class RevealingTab(Tab):
    """A tab whose cursor can be sent to a part of the state."""

    def reveal(self, path: Path) -> None:
        """Unfolds the rows that lead to `path`, and puts the cursor as near to it as they go."""
        while (index := self._nearest(path)) is not None:
            self.move_to(index)
            holder = self._placed[index]
            if holder.row.path == path or holder.row.children is None:
                return
            if holder.is_open:
                # The part is on a later page, if it is anywhere.
                rest = enumerate(self._placed[index + 1 :], index + 1)
                more = next(
                    (at for at, each in rest if each.row.is_placeholder and each.depth == holder.depth + 1), None
                )
                if more is None or self._placed[more].address[: len(holder.address)] != holder.address:
                    return
                self.move_to(more)
            self.action_fold()

    def _nearest(self, path: Path) -> int | None:
        depths = {
            index: len(each.row.path)
            for index, each in enumerate(self._placed)
            if each.row.path and each.row.path == path[: len(each.row.path)]
        }
        return max(depths, key=depths.__getitem__, default=None)
