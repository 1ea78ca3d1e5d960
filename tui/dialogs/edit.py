"""Edits one part of the state, and shows as it is typed what the graph's own reducer makes of it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.worker import Worker

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.history.wording import summary
from backedge.inputs.drafts import Draft, Mode
from backedge.model import ABSENT, Change
from backedge.model.protocol import Edit, Reply
from backedge.model.wording import path_text
from backedge.tui.dialogs.text import EditorDialog
from backedge.tui.editor import edit_text
from backedge.tui.styles import MUTED, NAME, styled
from backedge.tui.widgets.deltas import delta_rows
from backedge.tui.widgets.entries import Picker
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, note

_MODES: dict[Mode, tuple[str, str]] = {
    "replace": ("Replace", "The field has no reducer, so this becomes its value."),
    "by id": ("Replace by id", "The reducer puts this in place of the message with the same id."),
    "append": ("Append", "This goes through the reducer, as a node's write would."),
    "overwrite": ("Overwrite", "This bypasses the reducer."),
}
_TYPING_SECONDS = 0.12


@dataclass(frozen=True)
class CheckedEdit:
    draft: Draft
    edit: Edit
    changes: tuple[Change, ...]


class EditDialog(EditorDialog[CheckedEdit]):
    """Closes only with an edit that the graph has accepted. It stores nothing."""

    DEFAULT_CSS = "EditDialog > #frame { max-height: 32; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r", "next_mode", priority=True),
        Binding("ctrl+t", "switch_format", priority=True),
    ]

    def __init__(self, title: str, drafts: Sequence[Draft], preview: Callable[[Edit], Awaitable[Reply]]) -> None:
        super().__init__(title)
        self._drafts, self._chosen, self._preview = list(drafts), 0, preview
        self._modes = Picker([(_MODES[draft.mode][0], str(index)) for index, draft in enumerate(drafts)])
        self._modes.can_focus = False  # The text keeps it.
        self._result = RowView()

    @property
    def _draft(self) -> Draft:
        """With the text as it stands."""
        return replace(self._drafts[self._chosen], text=self._area.whole)

    def compose_body(self) -> ComposeResult:
        if len(self._drafts) > 1:
            yield self._modes
        yield self._area
        yield self._result

    def on_mount(self) -> None:
        self._load(self._drafts[0])

    def on_text_area_changed(self) -> None:
        following = self._drafts[(self._chosen + 1) % len(self._drafts)]
        modes = [Hint("ctrl+r", _MODES[following.mode][0].lower())] if len(self._drafts) > 1 else []
        other_format = "as text" if self._draft.text_at is None else "as JSON"
        self.offer_keys(*modes, Hint("ctrl+o", "$EDITOR"), Hint("ctrl+t", other_format))
        self._check(accepting=False)

    def on_picker_changed(self) -> None:
        self._choose(int(self._modes.text))

    def action_accept(self) -> None:
        self._check(accepting=True)

    def action_next_mode(self) -> None:
        self._choose((self._chosen + 1) % len(self._drafts))

    def action_switch_format(self) -> None:
        self._revise(Draft.in_other_format)

    def action_open_editor(self) -> None:
        self._revise(
            lambda draft: draft.typed(edit_text(self.app, draft.text, ".json" if draft.text_at is None else ".txt"))
        )

    def _revise(self, change: Callable[[Draft], Draft]) -> None:
        try:
            self._load(change(self._draft))
        except BackedgeError as error:
            self.workers.cancel_group(self, "previewing")  # Its verdict on the text would take this message's place.
            self.show_error(str(error))

    def _choose(self, index: int) -> None:
        """Each mode keeps its own text."""
        self._drafts[self._chosen], self._chosen = self._draft, index
        self._load(self._drafts[index])

    def _load(self, draft: Draft) -> None:
        area = self._area
        self._drafts[self._chosen] = draft
        area.hold(draft.text)
        subject = path_text(draft.path) if draft.mode != "append" else f"To add to {path_text(draft.path)}"
        area.border_title = styled(one_line(f"{subject}, as {'JSON' if draft.text_at is None else 'text'}"))
        self._modes.text = str(self._chosen)

    def _check(self, *, accepting: bool) -> None:
        group = "accepting" if accepting else "previewing"
        # Not a coroutine yet: one that is cancelled before it starts would warn that it was never awaited.
        work = partial(self._ask_graph, self._draft, accepting=accepting)
        _: Worker[None] = self.run_worker(work, group=group, exclusive=True)

    async def _ask_graph(self, draft: Draft, *, accepting: bool) -> None:
        self._result.styles.text_opacity = 0.5  # What it shows is about the text as it was.
        if not accepting:
            await asyncio.sleep(_TYPING_SECONDS)
        try:
            edit = draft.edit()
            reply = await self._preview(edit)
        except BackedgeError as error:
            edit, reply = None, Reply(0, error=str(error))
        if draft.text != self._draft.text or draft.mode != self._draft.mode:
            return
        self._result.styles.text_opacity = 1
        self._result.set_rows(partial(_preview_rows, draft.mode, reply.changes))
        self.show_error(f"✗ {reply.error}" if reply.error else "")
        if accepting and edit and not reply.error:
            self.finish(CheckedEdit(draft, edit, reply.changes))


def _preview_rows(mode: Mode, changes: Sequence[Change]) -> Iterator[Row]:
    yield note(_MODES[mode][1])
    for change in changes:
        reducer = styled((one_line(change.reducer, 60), MUTED)) if change.reducer else None
        yield Row(
            styled("Preview: ", (one_line(change.channel, 60), NAME), " ", summary(change)), lines=2, aside=reducer
        )
        before = [] if change.before is ABSENT and change.effect == "append" else change.before
        yield from delta_rows(before, change.after, (change.channel,))
