"""Starts runs, from the command line and from the start view."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from textual import events
from textual.app import App, ComposeResult
from textual.message import Message

from backedge.errors import BackedgeError
from backedge.inputs.forms import forms_of
from backedge.inputs.validation import Schema
from backedge.model import ABSENT, Thread, ThreadQuery
from backedge.model.protocol import Ability, Program
from backedge.project.showcase import Settings, Showcase
from backedge.service.recents import recent_inputs, remember_input
from backedge.service.session import Session
from backedge.sources.base import Source
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.base import Dialog
from backedge.tui.opening import Opening
from backedge.tui.panels.start import StartPanel
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.view import View
from backedge.tui.widgets.entries import TextEntry
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.schema_form import SchemaForm


class ContextDialog(Dialog[tuple[Any]]):
    """Its result holds the context, which may be None."""

    DEFAULT_CSS = """
    ContextDialog {
        & > #frame { height: auto; max-height: 100%; }
        SchemaForm { max-height: 70vh; }
    }
    """

    def __init__(self, schema: Schema | None, context: Any) -> None:
        super().__init__("Context")
        self._editor = SchemaForm("runtime.context", forms_of(schema), ABSENT if context is None else context)
        self.on_schema_form_format_changed()

    def compose_body(self) -> ComposeResult:
        yield self._editor

    def on_mount(self) -> None:
        self._editor.take_focus()

    def on_schema_form_format_changed(self) -> None:
        self.set_hints([Hint("enter", "apply"), *self._editor.hints], cancel="cancel")

    def on_submitted(self) -> None:
        with self.showing_errors():
            self.finish((self._editor.read(),))


def _can_start(view: View) -> bool:
    """Otherwise the start view shows why the graph did not load."""
    return view.loading.state != "failed" or (view.loaded is not None and not view.loading.choices)


_PAUSED_READ = 20
_WAITING_SHOWN = 3
_on_start_view = partial(command, mode="start", when=_can_start)


@dataclass
class Starting(Feature):
    TITLE = "Starting a run"

    control: ScreenControl
    start: StartPanel
    opening: Opening
    session: Session
    source: Source
    app: App[Any]
    _awaits_thread = False
    """A thread was named on the command line, and it is not yet known whether it is new."""
    _begin_when_loaded: Callable[[], None] | None = None
    _awaits_graph = False
    """No graph has loaded yet. The command line's input waits for one, through a choice or a fix."""

    def started(self) -> None:
        opening, can_run = self.opening, Ability.RUN in self.view.abilities
        self._awaits_thread = opening.thread_id is not None and opening.input is ABSENT and can_run
        if opening.thread_id is not None:
            self.control.open_thread(opening.thread_id, may_be_new=can_run)
        self._awaits_graph = True
        if opening.input is ABSENT and opening.thread_id is None and can_run:
            self.ui.switch_to("start")
        self._follow_first_load()
        self._read_earlier()

    def view_changed(self, before: View) -> None:
        self._follow_first_load()
        if self.view.program != before.program:
            self._read_earlier()
        if self._awaits_thread and self.view.thread_id is not None:
            self._awaits_thread = False
            if not self.view.line:
                self.ui.switch_to("start")

    @command("start.new", "n", "new", "Start a run with a new question or input", needs=Ability.RUN, footer=44)
    def new(self) -> None:
        self.ui.switch_to("start")
        self._read_earlier()

    def handle_message(self, message: Message) -> None:
        """A text that is pasted outside any field is taken as the next input."""
        is_in_field = isinstance(self.app.focused, TextEntry)
        if isinstance(message, events.Paste) and Ability.RUN in self.view.abilities and not is_in_field:
            self.ui.switch_to("start")
            self.start.call_later(self.start.type, message.text)

    @_on_start_view("start.run", "enter", "run", "Run the chosen input", footer=10)
    def run(self) -> None:
        self._begin(stepping=False)

    @_on_start_view("start.step", "s ctrl+s", "step", "Start the chosen input, one step at a time", footer=11)
    def step(self) -> None:
        self._begin(stepping=True)

    @_on_start_view("start.type", "tab n", "next", "Move between the list and the fields")
    def swap(self) -> None:
        self.start.swap_focus()

    @_on_start_view("start.json", "ctrl+t", "JSON", "Switch between the form and raw JSON", footer=72)
    def switch_format(self) -> None:
        self.start.editor.action_switch_format()

    @_on_start_view("start.edit", "e", "edit", "Change the selected input before it runs", footer=74)
    def edit(self) -> None:
        self.start.action_edit_selected()

    @_on_start_view(
        "start.context",
        "ctrl+o",
        "context",
        "Set the context that runs are given",
        needs=Ability.RELOAD,
        when=lambda view: bool(view.loaded and view.loaded.context_schema),
        footer=16,
    )
    def edit_context(self) -> None:
        if (graph := self.view.loaded) and (program := self.view.program):
            dialog = ContextDialog(graph.context_schema, program.context)
            self.ui.ask(dialog, lambda given: self.control.reload(replace(program, context=given[0])))

    @_on_start_view("start.pick", "1 2 3 4 5 6 7 8 9", "pick", "Select a sample by its number", numbered=True)
    def pick(self, index: int) -> None:
        self.start.select(index)

    @_on_start_view(
        "start.turn",
        "ctrl+n",
        "same thread",
        "Choose between a new thread and the next turn of the shown one",
        when=has_step,
        footer=13,
    )
    def toggle_thread(self) -> None:
        self.start.toggle_thread()

    @_on_start_view("start.back", "escape", "back", "Go back to the shown thread", when=has_step, footer=14)
    def back(self) -> None:
        self.ui.switch_to("thread")

    def _follow_first_load(self) -> None:
        view, opening = self.view, self.opening
        if not self._awaits_graph or view.loading.state == "loading":
            return
        if view.loading.state == "failed":
            self._begin_when_loaded = None
            if self.ui.mode != "start" and (view.loading.choices or opening.thread_id is None):
                self.ui.switch_to("start")
            return
        self._awaits_graph = False
        if self.ui.showcase is not self.session.showcase:
            return  # An example was opened instead.
        if self._begin_when_loaded:
            self._begin_when_loaded()
        elif opening.input is not ABSENT:
            self._start(opening.input, stepping=False, same_thread=opening.thread_id is not None)
        elif opening.thread_id is not None and view.line and self.ui.mode == "start":
            self.ui.switch_to("thread")

    def _begin(self, *, stepping: bool) -> None:
        start = self.start
        if self.view.loading.state == "failed" and self._awaits_graph:
            raise BackedgeError("No graph is loaded, so there is nothing to run.")
        if self._awaits_graph and not self.ui.showcase and not start.is_picking:
            self._begin_when_loaded = partial(self._begin, stepping=stepping)  # Only its form can read what is typed.
            return
        if start.switching_to:
            raise BackedgeError("Another graph is loading. Its inputs will be here in a moment.")
        if (chosen := start.chosen_input()) is not ABSENT:
            self._start(chosen, stepping=stepping, same_thread=start.same_thread)
            start.reset()

    def _start(self, chosen: Any, *, stepping: bool, same_thread: bool) -> None:
        self.control.begin(chosen, stepping=stepping, same_thread=same_thread)
        self.ui.switch_to("thread")
        self._read_earlier(ABSENT if self.start.is_sample(chosen) else chosen)

    def _read_earlier(self, newest: Any = ABSENT) -> None:
        program, showcase = self.view.program, self.ui.showcase

        def show(found: _Earlier) -> None:
            if self.view.program == program:
                self.start.show_earlier(*found)

        if program:
            self.ui.in_background(partial(_read_earlier, self.source, program, showcase, newest), show)


class _Earlier(NamedTuple):
    inputs: list[Any]
    waiting: list[Thread]
    subject: str


def _read_earlier(source: Source, program: Program, showcase: Showcase | None, newest: Any) -> _Earlier:
    """Keeps the newest input, and reads what the start view offers from before. It runs off the UI thread."""

    def scope(settings: Settings) -> str | None:
        return showcase.scope(settings) if showcase else None

    def is_ours(thread: Thread) -> bool:
        launches = list(source.launches(thread.id).values()) if thread.target == program.target else []
        with suppress(BackedgeError):  # Its documents may be gone.
            return bool(launches) and scope(launches[-1].settings) == scope(program.settings)
        return False

    filed_under = "#".join(filter(None, [program.target, scope(program.settings)]))
    if newest is not ABSENT:
        remember_input(filed_under, newest)
    paused = source.threads(ThreadQuery(status="paused", limit=_PAUSED_READ)).threads
    subject = showcase.subject(program.settings) if showcase else None
    return _Earlier(recent_inputs(filed_under), list(islice(filter(is_ours, paused), _WAITING_SHOWN)), subject or "")
