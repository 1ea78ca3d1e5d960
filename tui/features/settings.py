"""A showcase's settings: changing them, showing its badge, and taking over those that a stored thread ran with."""

import asyncio
import json
from dataclasses import replace

from textual.content import Content

from backedge import showcase
from backedge.errors import BackedgeError
from backedge.model import ABSENT
from backedge.model.protocol import Ability
from backedge.text import one_line
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.settings import SettingsDialog
from backedge.tui.ink import WARNING, ink
from backedge.tui.state.view import View


class Settings(Feature):
    TITLE = "Starting a run"

    def badge(self) -> Content | None:
        shown, program = self.bench.showcase, self.view.program
        words = shown.badge(program.settings) if shown and program else None
        return ink((one_line(words, 40), f"bold {WARNING}")) if words else None

    def view_changed(self, before: View) -> None:
        view, opening = self.view, self.bench.opening
        if view.thread_id is None or view.thread_id == before.thread_id or not view.line or view.live:
            return
        # A run that the command line asked for keeps the command line's settings.
        if before.thread_id is not None or opening.input is ABSENT:
            self.bench.run_worker(self._adopt(view.thread_id), group="adopt", exclusive=True)

    @command(
        "settings.edit",
        "comma",
        "settings",
        "Change the graph's settings",
        needs=Ability.RELOAD,
        when=lambda view: bool(view.program and view.program.settings),
        mode=None,
        footer=70,
    )
    def edit(self) -> None:
        shown, program = self.bench.showcase, self.view.program
        if not (shown and shown.settings and program):
            raise BackedgeError("This graph has no settings.")
        self.bench.ask(SettingsDialog(shown.settings, program.settings), lambda chosen: self._apply(chosen, "Settings"))

    async def _adopt(self, thread_id: str) -> None:
        shown, program = self.bench.showcase, self.view.program
        if not (shown and shown.settings and program):
            return
        try:
            launches = list((await asyncio.to_thread(self.bench.state.source.launches, thread_id)).values())
        except BackedgeError as error:
            self.bench.tell(f"This thread's settings cannot be read: {error}", "warning")
            return
        if launches and launches[-1].target == program.target and self.view.thread_id == thread_id:
            # Other keys may name files or hosts, which a database must not choose.
            stored = launches[-1].settings
            offered = {setting.key: stored[setting.key] for setting in shown.settings if setting.key in stored}
            self._apply(offered, "Using this thread's settings")

    def _apply(self, chosen: showcase.Settings, heading: str) -> None:
        program = self.view.program
        if program is None:
            return
        if changed := {key: value for key, value in chosen.items() if program.settings.get(key) != value}:
            stopped = " The run was stopped; c continues it." if self.view.live else ""
            self.control.stop()
            self.control.reload(replace(program, settings={**program.settings, **changed}))
            listed = ", ".join(f"{key} = {json.dumps(value)}" for key, value in changed.items())
            self.bench.tell(f"{heading}: {listed}.{stopped}")
