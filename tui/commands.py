"""Features and their commands: the one table behind the key bindings, the footer, the help and the palette."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Final, Literal, Protocol, TypeVar

from textual.content import Content
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen

from backedge.model.protocol import Ability
from backedge.project.showcase import Showcase
from backedge.tui.state.view import View

_Result = TypeVar("_Result")

Mode = Literal["start", "thread"]
"""Whether the start view or a thread is in front."""
Handler = Callable[..., object]
_Handler = TypeVar("_Handler", bound=Handler)

RERUN: Final = "rerun"
"""What a command `needs` where either a host or the thread's own command will do."""
ALWAYS_SHOWN = 1000
"""Commands from this place on stay in the footer however narrow it is."""


def has_step(view: View) -> bool:
    return view.step is not None


def has_branches(view: View) -> bool:
    return len(view.branches) > 1


@dataclass(frozen=True)
class Command:
    id: str
    """Its name in the config file."""
    keys: tuple[str, ...]
    """By Textual's names. With none, the command is in the palette alone."""
    label: str
    tooltip: str
    handler: Handler
    when: Callable[[View], bool]
    needs: Ability | Literal["rerun"] | None
    mode: Mode | None
    footer: int | None
    """Its place in the footer. Higher numbers stand further right, and are the first to go when room is short."""
    numbered: bool
    """The handler is given the index of the key that was pressed. Such a command is not in the palette."""
    section: str = ""
    """The title of its feature."""

    @property
    def rank(self) -> tuple[bool, int, str]:
        """Of the available commands that share a key, the one with the lowest rank runs."""
        return (self.footer is None, self.footer or 0, self.id)

    def refusal(self, view: View) -> str:
        """Says why this source can never do it, or nothing if it can."""
        needed = Ability.RUN if self.needs == RERUN else self.needs
        if needed is None or needed in view.abilities or (self.needs == RERUN and view.can_rerun):
            return ""
        if view.is_watched:
            return "the program runs its own graph, and this needs `backedge run`"
        return "this source cannot do that" if view.abilities else "this needs the graph's code (`backedge run`)"

    def is_available(self, view: View, mode: Mode) -> bool:
        return self.mode in (None, mode) and not self.refusal(view) and self.when(view)


def command(
    id: str,
    keys: str,
    label: str,
    tooltip: str,
    *,
    when: Callable[[View], bool] = lambda _: True,
    needs: Ability | Literal["rerun"] | None = None,
    mode: Mode | None = "thread",
    footer: int | None = None,
    numbered: bool = False,
) -> Callable[[_Handler], _Handler]:
    """Offers a feature's method as a command. A method may be offered as several, each with its own words."""

    def offer(handler: _Handler) -> _Handler:
        offered = Command(id, tuple(keys.split()), label, tooltip, handler, when, needs, mode, footer, numbered)
        vars(handler).setdefault("commands", []).insert(0, offered)
        return handler

    return offer


class Shell(Protocol):
    """What the main screen does for every feature. An error in any `then` is told to the user."""

    view: View
    mode: Mode

    @property
    def showcase(self) -> Showcase | None: ...

    @property
    def is_active(self) -> bool:
        """No dialog is open."""

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        """Shows a notice. The text may be untrusted."""

    def ask(
        self,
        dialog: Screen[_Result | None],
        then: Callable[[_Result], object] | None = None,
        cancelled: Callable[[], object] | None = None,
    ) -> None:
        """Opens a dialog, and gives its result to `then`."""

    def wait_for(self, future: Awaitable[_Result], then: Callable[[_Result], object]) -> None:
        """Gives a future's result to `then`. Keys that are typed meanwhile wait for it."""

    def in_background(self, job: Callable[[], _Result], then: Callable[[_Result], object]) -> None:
        """Runs a job on another thread, and gives its result to `then`."""

    def switch_to(self, mode: Mode) -> None: ...

    def repaint(self) -> None:
        """Shows the view again, after a badge has changed."""


@dataclass
class Feature:
    """A group of commands, with whatever it must do as the view changes.

    A feature is a dataclass that is listed in `features.FEATURES`. Each field with no default is filled, by its type,
    with one of the parts that the workbench lists. No feature knows another, and their order does not matter: what
    must precede every `started` goes in `__post_init__`.
    """

    TITLE: ClassVar[str]
    """The heading of its commands in the help. Features may share one."""

    ui: Shell

    @classmethod
    def commands(cls) -> Sequence[Command]:
        offered = (each for member in vars(cls).values() for each in getattr(member, "commands", ()))
        return [replace(each, section=cls.TITLE) for each in offered]

    @property
    def view(self) -> View:
        return self.ui.view

    def started(self) -> None:
        """Is called once the screen is up."""

    def view_changed(self, before: View) -> None:
        """Is also called when a dialog closes or the mode changes. Views in between may have been skipped."""

    def handle_message(self, message: Message) -> None:
        """Is given the messages that the panels and the debugger send to the workbench."""

    def badge(self) -> Content | None:
        """Gives a few words that stay in the header."""
        return None

    def exit_message(self) -> str:
        """Gives what is to be printed once the screen has closed."""
        return ""
