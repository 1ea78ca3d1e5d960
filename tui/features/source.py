"""Opening a node's code in the user's editor."""

from pathlib import Path

from backedge.errors import BackedgeError
from backedge.tui.commands import Feature, command
from backedge.tui.editor import open_at
from backedge.tui.tabs.source import node_now, nodes_in_view


class Source(Feature):
    TITLE = "Running"

    @command(
        "source.open",
        "O",
        "open in editor",
        "Open $EDITOR at the node that failed or ran, or at the one selected in the graph",
        when=lambda view: view.graph is not None,
    )
    def open_editor(self) -> None:
        graph = self.bench.graph
        paths = [graph.selected] if graph.has_focus and graph.selected else nodes_in_view(self.view, graph.selected)
        nodes = filter(None, (node_now(self.view, path) for path in paths))
        spans = [span for node in nodes for span in (node.source, *node.routers) if span]
        row = self.bench.inspector.tab.current
        span = next((span for span in spans if row and row.value == span.text), spans[0] if spans else None)
        if span is None:
            raise BackedgeError("No source is known here. Select a node in the graph.")
        if not Path(span.path).is_file():
            raise BackedgeError(f"{span.path} is not on this machine.")
        open_at(self.bench.app, span.path, span.line)
