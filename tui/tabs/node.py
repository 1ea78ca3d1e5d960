"""The nodes of the shown step: their tasks, what they printed, and their code."""

from collections.abc import Callable, Iterator

from backedge.model.topology import NodePath
from backedge.tui.state.view import View
from backedge.tui.tabs.base import Tab
from backedge.tui.tabs.log import log_rows
from backedge.tui.tabs.source import nodes_in_view, source_rows
from backedge.tui.tabs.tasks import task_rows
from backedge.tui.widgets.rows import Row


class NodeTab(Tab):
    TITLE = "Node"

    def __init__(self, selected_node: Callable[[], NodePath | None]) -> None:
        super().__init__()
        self._selected_node = selected_node

    def basis(self, view: View) -> tuple[object, ...]:
        live = view.following and (dict(view.running), view.elapsed)
        nodes = nodes_in_view(view, self._selected_node())
        return (*super().basis(view), view.at_end, live, view.output, view.graph, view.failure, nodes)

    def rows(self, view: View) -> Iterator[Row]:
        yield from task_rows(view)
        yield from log_rows(view)
        yield from source_rows(view, self._selected_node())
