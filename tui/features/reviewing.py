"""Answering interrupts. The dialog opens by itself once for each, and can be put aside."""

from collections.abc import Hashable

from backedge.debugger.view import View
from backedge.model import Interrupt
from backedge.model.values import fingerprint
from backedge.protocol import Ability
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.base import Dialog
from backedge.tui.dialogs.interrupt import InterruptDialog
from backedge.tui.dialogs.review import Answer, ReviewDialog


def can_answer(view: View) -> bool:
    return bool(view.waiting) and view.at_head and Ability.RUN in view.abilities


class Reviewing(Feature):
    TITLE = "Running"

    _offered: Hashable = None

    def view_changed(self, before: View) -> None:
        view, bench = self.view, self.bench
        if view.live or view.thread_id != before.thread_id:
            self._offered = None
        # A person who is reading the past, or is in another dialog, is not broken in on.
        is_watching = view.at_end and bench.is_active and bench.mode == "thread"
        if is_watching and can_answer(view) and _occasion(view) != self._offered:
            self._open()

    @command(
        "review.open",
        "a enter s c",
        "answer",
        "Answer the question that the run waits on",
        needs=Ability.RUN,
        when=can_answer,
        footer=5,
    )
    def reopen(self) -> None:
        self.cursor.follow()
        self._open()

    def _open(self) -> None:
        view = self.view
        self._offered = _occasion(view)
        interrupt = view.waiting[0]
        head_id = next(waypoint.entry.id for waypoint in reversed(view.line) if not waypoint.entry.ns)
        self.bench.ask(
            self._dialog_for(interrupt), lambda answer: self.control.answer(head_id, {interrupt.id: answer.value})
        )

    def _dialog_for(self, interrupt: Interrupt) -> Dialog[Answer]:
        showcase = self.bench.showcase
        review = showcase.review(interrupt.value) if showcase else None
        return ReviewDialog(review) if review else InterruptDialog(interrupt)


def _occasion(view: View) -> Hashable:
    """A node that asks again does so at the same checkpoint and with the same id."""
    interrupt = view.waiting[0]
    return (view.line[-1].entry.id, interrupt.id, fingerprint(interrupt.value))
