"""The run tree: agents, their calls and their subagents. Its cursor and the history's follow each other."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.content import Content
from textual.message import Message

from backedge.history.run_tree import RunTree, TreeNode
from backedge.model.wording import duration
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, BAD, GOOD, INFO, MUTED, NAME, STRONG, WARNING, styled, time_bar
from backedge.tui.tabs.base import Tab
from backedge.tui.widgets.calls import call_mark
from backedge.tui.widgets.rows import Address, Row, note

_STYLES = {"agent": NAME, "model": GOOD, "tool": ACCENT, "task": INFO, "http": INFO, "node": STRONG}
_ROOMY, _WIDE = 56, 100


class TreeTab(Tab):
    TITLE = "Run"

    class CallChosen(Message):
        pass

    def __init__(self, show_checkpoint: Callable[[str], object]) -> None:
        super().__init__()
        self._show_checkpoint = show_checkpoint
        self._tree: RunTree | None = None
        self._rows: dict[object, tuple[TreeNode, Address]] = {}
        self._call_ids: dict[object, str] = {}
        self._first_at: dict[str, TreeNode] = {}
        """By step, the first row that is about it."""
        self._asked_for: list[str] = []
        """The steps that this tab has sent the history to, and that it has yet to show."""
        self._followed: tuple[object, ...] = ()

    def has_content(self, view: View) -> bool:
        return bool(view.gathered.visits)

    def basis(self, view: View) -> tuple[object, ...]:
        return (view.gathered, view.thread, view.branch, view.scanning, view.marked)

    @property
    def call_id(self) -> str:
        """An agent's row stands for the tool that called it."""
        return self._call_ids.get(self.current.key, "") if self.current else ""

    def show(self, view: View) -> None:
        if self.basis(view) != self._built_from:
            self._tree = RunTree(view.gathered, view.line, view.thread.timeline) if view.thread else None
            self._rows, self._first_at, self._call_ids = {}, {}, {}
            self._index(self._tree.runs if self._tree else (), ())
        super().show(view)
        if view.step and (self._tree, view.step.id) != self._followed:
            self._followed = self._tree, view.step.id
            self._follow(view.step.id)

    def rows(self, view: View) -> Iterator[Row]:
        if not (self._tree and self.has_content(view)):
            text = "Still reading…" if view.scanning else "No call or subgraph is stored on this thread."
            yield note(text)
            return
        if any(node.activity.inferred for node, _ in self._rows.values()):
            yield note("Calls with no time are inferred from stored messages.", WARNING, key="inferred")
        yield from (self._row(run, run) for run in self._tree.runs)

    def on_resize(self) -> None:
        if self._wanted:  # A tab that has just been opened had no size to scroll within.
            self.point_at(self._wanted)

    def on_row_view_cursor_moved(self) -> None:
        if (node := self._selected) and self.view.step and (self._asked_for or node.step_id != self.view.step.id):
            self._asked_for.append(node.step_id)
            self._show_checkpoint(node.step_id)

    @property
    def _selected(self) -> TreeNode | None:
        row = self.current
        return self._rows[row.key][0] if row and row.key in self._rows else None

    def _index(self, nodes: Sequence[TreeNode], within: Address) -> None:
        for node in nodes:
            shown = node.shown
            address = (*within, shown.key)
            self._rows[shown.key] = shown, address
            self._call_ids[shown.key] = node.activity.id
            self._first_at.setdefault(node.step_id, shown)
            self._index(shown.children, address)

    def _follow(self, step_id: str) -> None:
        if step_id in self._asked_for[:-1] and step_id != self._asked_for[-1]:
            return  # The tree's cursor has moved on already.
        self._asked_for.clear()
        node = self._first_at.get(step_id) or (self._tree.agent_at.get(step_id) if self._tree else None)
        if node and node.key in self._rows and not (self._selected and self._selected.step_id == step_id):
            self.point_at(self._rows[node.key][1])

    def _row(self, node: TreeNode, run: TreeNode) -> Row:
        is_call = not node.children and node.activity.kind not in ("agent", "node")
        return Row(
            partial(_text, node, self._call_ids.get(node.key) in self.view.marked),
            node.key,
            partial(self._children, node, run) if node.children else None,
            opened=True,
            aside=partial(self._figures, node, run),
            action=self._choose_call if is_call else None,
        )

    def _children(self, node: TreeNode, run: TreeNode) -> Iterator[Row]:
        return (self._row(child.shown, run) for child in node.children)

    def _choose_call(self) -> None:
        self.on_row_view_cursor_moved()
        self.post_message(self.CallChosen())

    def _figures(self, node: TreeNode, run: TreeNode) -> Content:
        """Columns that the whole run has nothing for are left out, as are time and cost where room is short."""
        width, period = self.size.width, node.period
        cells = 24 if width >= _WIDE else 10 if width >= _ROOMY else 5
        columns = [styled((f"✗{node.errors}" if node.errors else "", BAD))]
        if run.period:
            columns.append(time_bar(period, run.period, cells) if period else styled(" " * cells))
        figures = [
            (run.period and width >= _ROOMY, duration(period[1] - period[0]) if period else "", 6),
            (run.usage.tokens, f"{node.usage.tokens:,}" if node.usage.tokens else "", len(f"{run.usage.tokens:,}")),
            (run.usage.dollars and width >= _ROOMY, node.usage.dollars, len(run.usage.dollars)),
        ]
        if saved := run.usage.saved_tokens:
            figures.append(
                (True, f"−{node.usage.saved_tokens:,}" if node.usage.saved_tokens else "", len(f"−{saved:,}"))
            )
        columns += [styled((text.rjust(room + 1), MUTED)) for is_shown, text, room in figures if is_shown]
        return Content(" ").join(columns)


def _text(node: TreeNode, is_marked: bool) -> Content:
    activity = node.activity
    gap = " · " if activity.kind in ("agent", "node") and activity.gist else " "
    mark = call_mark(activity.reuse, activity.mark, is_marked, in_short=True)
    return styled(
        mark,
        " " if mark else "",
        (activity.name, _STYLES[activity.kind]),
        (gap, MUTED),
        (activity.gist, BAD if activity.error else ""),
    )
