"""The main screen. It builds the panels and the features, paints each view, and runs the commands."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import MISSING, fields
from functools import partial
from typing import Any, ClassVar, TypeVar

from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.signal import Signal

from backedge.base.text import printable
from backedge.layout.glyphs import HOOKS
from backedge.model.notice import Notice
from backedge.project import targets
from backedge.project.error_log import message_of
from backedge.project.showcase import Showcase
from backedge.service.session import Session
from backedge.sources.base import Source
from backedge.tui.commands import Command, Feature, Mode, Shell
from backedge.tui.features import COMMANDS
from backedge.tui.features.command_rerun import CommandRerun
from backedge.tui.features.terminal import TerminalRequest
from backedge.tui.keys import Keymap, binding_for, spell, usable_key
from backedge.tui.opening import Opening
from backedge.tui.panels.banner import Banner
from backedge.tui.panels.bars import CommandFooter, HeaderBar
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.panels.history import HistoryPane
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.panels import Panels
from backedge.tui.panels.start import StartPanel
from backedge.tui.state.screen import ScreenState
from backedge.tui.state.view import View
from backedge.tui.styles import KEY, cut, styled
from backedge.tui.tabs import create_tabs
from backedge.tui.tabs.conversation import ConversationTab
from backedge.tui.textual_private import paint_now, retitle
from backedge.tui.typeahead import Typeahead

_Result = TypeVar("_Result")
_NOTICE_CHARACTERS = 600


class Workbench(Screen[None]):
    """Features know it only as a `Shell`, and the screen's state only as a `Client`."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [binding_for(each) for each in sorted(COMMANDS, key=lambda c: c.rank)]

    def __init__(
        self,
        session: Session,
        state: ScreenState,
        opening: Opening,
        keys: Keymap,
        typeahead: Typeahead,
        features: Sequence[type[Feature]],
    ) -> None:
        super().__init__()
        self._session, self.state, self._keys, self._typeahead = session, state, keys, typeahead
        self._opening, self.view = opening, state.view
        self.mode: Mode = "thread"
        self.header = HeaderBar()
        self.graph = GraphPanel()
        self.inspector = Inspector(create_tabs(state, self.graph), state.totals.toggle_pin, keys)
        self.banner = Banner(keys)
        self.start = StartPanel(keys)
        self.history = HistoryPane(state.cursor, keys)
        self.panels = Panels(self.graph, self.start, self.inspector, self.banner, self.history)
        self.footer = CommandFooter()
        self.painted = Signal[View](self, "painted")
        """Is published once a view is on the panels."""
        self._is_repaint_due = False
        self._awaited: set[asyncio.Event] = set()
        self._is_behind = False
        """A command may have asked for something that the view does not show yet."""
        panels = (self.panels, self.graph, self.inspector, self.banner, self.start, self.history)
        rerun = CommandRerun(self, state, typeahead, self.app)
        given = (rerun, session, opening, keys, typeahead, state, state.cursor, state.control, state.totals, *panels)
        parts = {Shell: self, App[Any]: self.app, Source: session.source} | {type(part): part for part in given}
        self._features = [_create(feature, parts) for feature in features]
        self._owners = {command.id: feature for feature in self._features for command in feature.commands()}

    @property
    def showcase(self) -> Showcase | None:
        """That of the program that is loaded now."""
        first, now = self._session.program, self.view.program
        is_another = first and now and now.target != first.target
        return targets.showcase_of(now.target) if now and is_another else self._session.showcase

    def compose(self) -> ComposeResult:
        yield from (self.header, self.panels, self.footer)

    def on_mount(self) -> None:
        self.watch(self, "focused", self._paint_hints)
        self.state.start(self, self._opening.breakpoints)
        self.switch_to("thread")
        for feature in self._features:
            feature.started()

    def show_view(self, view: View) -> None:
        """Views do not queue: a screen that falls behind skips to the latest."""
        if not self._is_repaint_due:
            self._is_repaint_due = True
            self.call_later(self._paint_view)

    def show_notice(self, notice: Notice) -> None:
        self.call_later(self.tell, notice.text, notice.severity)

    def lend_terminal(self) -> None:
        self.post_message(TerminalRequest())

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        self.notify(printable(cut(text, _NOTICE_CHARACTERS)), severity=severity)

    def ask(
        self,
        dialog: Screen[_Result | None],
        then: Callable[[_Result], object] | None = None,
        cancelled: Callable[[], object] | None = None,
    ) -> None:
        def closed(result: _Result | None) -> None:
            self._is_behind = True
            if job := cancelled if result is None else then and partial(then, result):
                self._guarded(job)

        self.app.push_screen(dialog, closed)

    def wait_for(self, future: Awaitable[_Result], then: Callable[[_Result], object]) -> None:
        self._awaited.add(done := asyncio.Event())
        self.run_worker(self._pass_on(asyncio.ensure_future(future), then, done))

    def in_background(self, job: Callable[[], _Result], then: Callable[[_Result], object]) -> None:
        self.run_worker(self._pass_on(asyncio.get_running_loop().run_in_executor(None, job), then, asyncio.Event()))

    def switch_to(self, mode: Mode) -> None:
        self.mode, self.panels.zoomed = mode, None
        self.repaint()
        (self.start if self.mode == "start" else self.inspector).take_focus()

    def repaint(self) -> None:
        self._is_repaint_due = False  # First, so that a view that arrives meanwhile is not missed.
        self._guarded(partial(self._show, self.state.view))

    def _paint_view(self) -> None:
        self.repaint()
        paint_now(self)

    async def catch_up(self) -> None:
        """Waits until the screen shows what the commands so far have asked for."""
        while self._awaited:
            await self._awaited.pop().wait()
        if self._is_behind:
            self._is_behind = False
            await asyncio.wrap_future(self.state.settled())
        await self.start.mounted()

    def exit_message(self) -> str:
        return "\n".join(sorted(filter(None, (feature.exit_message() for feature in self._features))))

    def available_commands(self) -> list[Command]:
        return [command for command in self._keys.commands.values() if command.is_available(self.view, self.mode)]

    def action_command(self, id: str) -> None:
        """Runs a command whatever key was pressed, as the palette does."""
        command = self._keys.commands[id]
        if command.is_available(self.view, self.mode):
            self._run(command)

    def action_key(self) -> None:
        """Runs the first available command of those that share the key, or says why this source has none of them."""
        key = self._typeahead.key
        sharing = [each for each in self._keys.commands.values() if key in each.keys and each.mode in (None, self.mode)]
        if command := next((each for each in sharing if each.is_available(self.view, self.mode)), None):
            self._run(command, *[command.keys.index(key)] * command.numbered)
        elif refused := next((each for each in sharing if each.refusal(self.view) and each.when(self.view)), None):
            self.tell(f"“{refused.label}” is not offered: {refused.refusal(self.view)}.")

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # Each widget got its own as it was mounted.
        self.call_later(self.repaint)  # After the closed dialog's own callback, which may open another.

    def on_resize(self) -> None:
        self.show_view(self.view)

    def on_graph_panel_selection_moved(self) -> None:
        if self.mode == "thread":
            self.inspector.show(self.view)

    @on(GraphPanel.BreakpointRequested)
    @on(ConversationTab.CallChosen)
    @on(TerminalRequest)
    @on(StartPanel.Chosen)
    @on(events.Paste)
    def _pass_to_features(self, message: Message) -> None:
        self._is_behind = True
        for feature in self._features:
            self._guarded(partial(feature.handle_message, message))

    def _run(self, command: Command, *arguments: int) -> None:
        self._is_behind = True
        self._guarded(partial(command.handler, self._owners[command.id], *arguments))

    async def _pass_on(
        self, future: asyncio.Future[_Result], then: Callable[[_Result], object], done: asyncio.Event
    ) -> None:
        await asyncio.wait([future])
        if not future.cancelled():
            self._guarded(lambda: then(future.result()))
        self._awaited.discard(done)
        done.set()

    def _show(self, view: View) -> None:
        before, self.view = self.view, view
        self.panels.show(view, self.mode, self.showcase)
        for feature in self._features:
            self._guarded(partial(feature.view_changed, before))
        badges = [badge for feature in self._features if (badge := feature.badge())]
        self.header.show(self.view, sorted(badges, key=lambda badge: badge.plain), self.mode)
        self._paint_hints()
        self.painted.publish(self.view)

    @on(events.ScreenSuspend)
    def _paint_hints(self) -> None:
        # Under a dialog, none of these keys would work.
        available = self.available_commands() if self.is_active else []
        self.footer.show(available, self.focused)
        step = self.view.step
        subagent = self.view.instance_name(step.entry).partition(" · ")[0] if step and self.graph.root else ""
        retitle(
            self.graph,
            styled(f"Graph › {subagent}" if subagent else "Graph"),
            self._graph_hint({each.id: each for each in available}),
        )

    def _graph_hint(self, available: Mapping[str, Command]) -> Content | None:
        """Gives the fullest hint that fits the panel."""
        toggle, listing, fold = map(available.get, ("breakpoints.toggle", "breakpoints.list", "history.fold"))
        if toggle and toggle.keys and self.graph.has_focus:
            key = (spell(toggle.keys[0]), KEY)
            hints = [styled(("↑↓", KEY), " select  ", key, " break"), styled(key, " break")]
        elif fold and fold.keys and self.view.hides_hooks:
            hints = [styled((spell(fold.keys[0]), KEY), f" unfolds {HOOKS} hooks")]
        elif listing and (usable := usable_key(listing, self.focused)):
            key = (spell(usable), KEY)
            hints = [styled("double-click or ", key, " to break"), styled(key, " to break")]
        else:
            return None
        return next((hint for hint in hints if hint.cell_length <= self.graph.wanted_width - 6), hints[-1])

    def _guarded(self, job: Callable[[], object]) -> None:
        try:
            job()
        except Exception as error:  # A run may be live, and must not end because a panel failed.
            self.tell(message_of(error), "error")


def _create(feature: type[Feature], parts: Mapping[Any, object]) -> Feature:
    wanted = [each for each in fields(feature) if each.default is MISSING and each.default_factory is MISSING]
    arguments: dict[str, Any] = {each.name: parts[each.type] for each in wanted}
    return feature(**arguments)
