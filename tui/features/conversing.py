"""Opens a call of the conversation whole, and unfolds the conversation into a tree of agents and calls."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from textual.app import App
from textual.message import Message

from backedge.history.requests import read_call
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.call import CallDialog
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.panels import Panels
from backedge.tui.state.screen import ScreenState
from backedge.tui.tabs.conversation import ConversationTab

_TREE_BESIDE_GRAPH = 120
"""On a narrower screen, the unfolded conversation takes the graph's place too."""


@dataclass
class Conversing(Feature):
    TITLE = "Screen"

    inspector: Inspector
    panels: Panels
    state: ScreenState
    app: App[Any]

    def handle_message(self, message: Message) -> None:
        view = self.view
        if isinstance(message, ConversationTab.CallChosen) and (placed := message.item.call) and view.thread:
            dialog = partial(CallDialog, message.item, is_marked=placed.activity.id in view.marked)
            reading = self.state.read(partial(read_call, view.thread, view.line, placed.checkpoint_id, placed.position))
            self.ui.wait_for(reading, lambda whole: self.ui.ask(dialog(whole)))

    @command(
        "layout.tree",
        "u",
        "unfold",
        "Show the conversation with every subagent unfolded, or fold them again",
        when=has_step,
        footer=62,
    )
    def toggle_tree(self) -> None:
        tab = self.inspector.find(ConversationTab)
        is_wanted = not (tab.unfolds_all and self.inspector.shows_conversation)
        tab.unfold_all(is_wanted)
        self.panels.zoom(self.inspector if is_wanted and self.app.size.width < _TREE_BESIDE_GRAPH else None)
        if is_wanted:
            self.inspector.open_tab(ConversationTab)
        else:
            self.inspector.open_default()
