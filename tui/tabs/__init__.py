"""The inspector's tabs. To add one, write a `Tab` and list it here."""

from backedge.tui.panels.graph import GraphPanel
from backedge.tui.state.screen import ScreenState
from backedge.tui.tabs.base import Tab
from backedge.tui.tabs.compare import CompareTab
from backedge.tui.tabs.conversation import ConversationTab
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.tabs.findings import FindingsTab
from backedge.tui.tabs.node import NodeTab
from backedge.tui.tabs.state import StateTab
from backedge.tui.tabs.store import StoreTab


def create_tabs(state: ScreenState, graph: GraphPanel) -> list[Tab]:
    """Gives the tabs in the order of their numbers. The last has none, and takes the first's place while it is used."""
    return [
        DiffTab(),
        StateTab(),
        ConversationTab(state.cursor.go_to),
        NodeTab(lambda: graph.selected),
        StoreTab(state.list_store),
        FindingsTab(state.cursor.go_to),
        CompareTab(),
    ]
