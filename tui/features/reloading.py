"""Changes what runs: reloads the user's source, and switches streaming."""

from dataclasses import dataclass

from textual.content import Content

from backedge.model.protocol import Ability
from backedge.tui.commands import Feature, command
from backedge.tui.state.control import ScreenControl
from backedge.tui.styles import WARNING, styled


@dataclass
class Reloading(Feature):
    TITLE = "Time travel"

    control: ScreenControl

    @command(
        "code.reload_changed",
        "r ctrl+r",
        "reload",
        "Load the source that has changed",
        needs=Ability.RELOAD,
        mode=None,
        when=lambda view: view.loading.stale,
        footer=9,
    )
    @command(
        "code.reload",
        "r ctrl+r",
        "reload the code",
        "Load the code afresh. The thread, position and breakpoints stay",
        needs=Ability.RELOAD,
        mode=None,
        when=lambda view: not view.loading.stale,
    )
    def reload(self) -> None:
        self.control.reload()

    @command(
        "code.stream",
        "S",
        "streaming",
        "Ask models to stream their tokens, or stop asking",
        needs=Ability.RUN,
        mode=None,
    )
    def switch_streaming(self) -> None:
        self.control.set_streaming(not self.view.stream_tokens)
        if self.view.stream_tokens:
            self.ui.tell("Models are called as the program calls them.")
        else:
            self.ui.tell("Models are asked to stream. That can change what they return, such as usage figures.")

    def badge(self) -> Content | None:
        loading = self.view.loading
        if loading.stale and loading.state != "loading":
            return styled(("source changed", WARNING))
        if self.view.load_failed and self.view.loaded:
            return styled(("old code runs", WARNING))
        return styled(("streaming", WARNING)) if self.view.stream_tokens and not self.ui.showcase else None
