"""Features and their commands: the one table behind the key bindings, the footer, the help and the palette."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from textual.content import Content
from textual.message import Message

from backedge.model.protocol import Ability
from backedge.tui.state.view import View

if TYPE_CHECKING:
    from backedge.tui.workbench import Workbench

Mode = Literal["start", "thread"]
"""Whether the start view or a thread is in front."""

Handler = Callable[..., object]


def _always(_: View) -> bool:
    return True


@dataclass(frozen=True)
class Command:
    id: str
    keys: tuple[str, ...]
    """By Textual's names. With none, the command is in the palette alone."""
    label: str
    tooltip: str
    handler: Handler
    when: Callable[[View], bool]
    needs: Ability | None
    mode: Mode | None
    footer: int | None
    """Its place in the footer. Higher numbers stand further right, and are the first to go when room is short."""
    takes_key: bool
    """The handler is told which of the keys was pressed. Such a command is not in the palette."""

    def is_possible(self, view: View) -> bool:
        """Whether this source could ever do it."""
        return self.needs is None or self.needs in view.abilities

    def is_available(self, view: View, mode: Mode) -> bool:
        return self.mode in (None, mode) and self.is_possible(view) and self.when(view)


def command(
    id: str,
    keys: str,
    label: str,
    tooltip: str,
    *,
    when: Callable[[View], bool] = _always,
    needs: Ability | None = None,
    mode: Mode | None = "thread",
    footer: int | None = None,
    takes_key: bool = False,
) -> Callable[[Handler], Command]:
    """Turns a feature's method into a command. Of the commands that share a key, the first available one runs."""
    return lambda handler: Command(
        id, tuple(keys.split()), label, tooltip, handler, when, needs, mode, footer, takes_key
    )


class Feature:
    """A group of commands, with whatever it must do as the view changes. Listed in `features.FEATURES`."""

    TITLE: ClassVar[str]
    """The heading of its commands in the help. Features may share one."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.cursor = bench.state.cursor
        self.control = bench.state.control

    @classmethod
    def commands(cls) -> list[Command]:
        members: dict[str, Any] = dict(vars(cls))
        return [member for member in members.values() if isinstance(member, Command)]

    @property
    def view(self) -> View:
        return self.bench.view

    def started(self) -> None:
        """The screen is up."""

    def view_changed(self, before: View) -> None:
        """Also called when a dialog closes or the mode changes. Views in between may have been skipped."""

    def hear(self, message: Message) -> None:
        """Hears `GraphPanel.NodeClicked` and `TerminalRequest`."""

    def badge(self) -> Content | None:
        """A few words that stay in the header."""
        return None
