"""Writes the shown thread to a file."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Input, Static

from backedge.base.text import one_line, plural
from backedge.errors import BackedgeError
from backedge.sources.base import Source
from backedge.sources.export import Exported, export_thread
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.base import Dialog
from backedge.tui.styles import MUTED, styled
from backedge.tui.widgets.key_bar import Hint

_ABOUT = "A SQLite file that `backedge open` reads anywhere. It holds every state, prompt and log line of the thread."


class ExportDialog(Dialog[Exported]):
    DEFAULT_CSS = """
    ExportDialog > #frame { height: auto; max-height: 100%; max-width: 72; }
    ExportDialog #about { padding: 0 1; }
    """

    def __init__(self, source: Source, thread_id: str) -> None:
        super().__init__(f"Export thread {one_line(thread_id, 40)}", [Hint("enter", "write")], cancel="cancel")
        self._source, self._exported = source, thread_id
        self._about = Static(styled((_ABOUT, MUTED)), id="about")
        self._line = Input(re.sub(r"[^\w-]+", "-", f"thread-{thread_id[:36]}") + ".db")
        self._writing = False

    def compose_body(self) -> ComposeResult:
        yield self._about
        yield self._line

    def on_input_submitted(self, message: Input.Submitted) -> None:
        if message.value.strip() and not self._writing:
            self._writing = True
            self.run_worker(self._write(Path(os.path.expanduser(message.value.strip()))))  # noqa: PTH111 (never raises)

    def action_cancel(self) -> None:
        if not self._writing:  # The file would still appear.
            super().action_cancel()

    async def _write(self, path: Path) -> None:
        self._about.update(styled("Writing…"))
        try:
            self.finish(await asyncio.to_thread(export_thread, self._source, self._exported, path))
        except BackedgeError as error:
            self._about.update(styled((_ABOUT, MUTED)))
            self.show_error(str(error))
        finally:
            self._writing = False


@dataclass
class Exporting(Feature):
    TITLE = "History"

    @command(
        "threads.export", "", "export thread", "Write this thread to a SQLite file that opens elsewhere", when=has_step
    )
    def export(self) -> None:
        if thread := self.view.thread:
            self.ui.ask(ExportDialog(thread.source, thread.thread_id), self._announce)

    def _announce(self, done: Exported) -> None:
        self.ui.tell(f"Wrote {plural(done.checkpoints, 'checkpoint')} to {done.path.absolute()}. {done.about_secrets}")
        if done.caveat:
            self.ui.tell(done.caveat, "warning")
