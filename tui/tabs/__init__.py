"""The inspector's tabs. To add one, write a `Tab` and list it here."""

from backedge.tui.keys import Keymap
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.state.screen import ScreenState
from backedge.tui.tabs.base import Tab
from backedge.tui.tabs.calls import CallsTab
from backedge.tui.tabs.compare import CompareTab
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.tabs.findings import FindingsTab
from backedge.tui.tabs.log import LogTab
from backedge.tui.tabs.messages import MessagesTab
from backedge.tui.tabs.source import SourceTab
from backedge.tui.tabs.state import StateTab
from backedge.tui.tabs.store import StoreTab
from backedge.tui.tabs.tasks import TasksTab
from backedge.tui.tabs.tree import TreeTab


def create_tabs(state: ScreenState, graph: GraphPanel, keys: Keymap) -> list[Tab]:
    """Gives the tabs in the order of their numbers. The last has a key of its own."""
    return [
        DiffTab(),
        StateTab(),
        MessagesTab(),
        TasksTab(),
        CallsTab(state.prices, state.read, keys),
        LogTab(),
        SourceTab(lambda: graph.selected),
        StoreTab(state.list_store),
        FindingsTab(state.cursor.go_to),
        CompareTab(),
        TreeTab(state.cursor.go_to),
    ]
