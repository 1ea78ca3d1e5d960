"""Answers interrupts. The dialog opens by itself, asks each question in turn, and can be put aside."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

from textual.content import Content
from textual.worker import Worker

from backedge.base.text import one_line
from backedge.inputs.agenda import Agenda, AgendaItem, Resolution
from backedge.model import Finding, Interrupt
from backedge.model.protocol import Ability
from backedge.model.values import fingerprint
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.asking import AgendaTurn, AskingDialog, Backdrop, TurnResult
from backedge.tui.dialogs.interrupt import InterruptDialog
from backedge.tui.dialogs.review import ReviewDialog
from backedge.tui.keys import Keymap
from backedge.tui.panels.panels import Panels
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View
from backedge.tui.styles import WARNING, styled
from backedge.tui.typeahead import Typeahead
from backedge.tui.widgets.key_bar import Hint

_REPEATED = "repeated-on-resume"


@dataclass
class Reviewing(Feature):
    TITLE = "Running"

    control: ScreenControl
    cursor: Cursor
    panels: Panels
    typeahead: Typeahead
    keys: Keymap
    _agendas: dict[Hashable, Agenda] = field(default_factory=dict)
    """Answers that are not yet sent outlast a look at another thread."""
    _left_waiting: set[str] = field(default_factory=set)
    """The threads that waited when they were last shown."""
    _offered: Hashable = None
    _dialog: AskingDialog | None = None
    _asked_on: Hashable = None

    def view_changed(self, before: View) -> None:
        view = self.view
        if view.thread_id and view.at_head:
            (self._left_waiting.add if view.can_answer else self._left_waiting.discard)(view.thread_id)
        if view.live or view.thread_id != before.thread_id:
            self._offered = None
        if self._dialog and self._dialog.is_active:
            if _waiting_key(view) != self._asked_on:
                self._dialog.finish(None)
                self._say_moved_on()
            elif view.findings != before.findings:
                self._dialog.warn(_warnings(view, self._dialog.turn.question.interrupt))
            return
        # A person who is reading the past, or is in another dialog, is not broken in on.
        is_watching = view.at_end and self.ui.is_active and self.ui.mode == "thread"
        if is_watching and view.can_answer and _waiting_key(view) != self._offered:
            if self.typeahead.has_backlog:  # Those keys were meant for the screen as it is.
                _: Worker[None] = self.panels.run_worker(self._look_again, group="review", exclusive=True)
            else:
                self._open()

    async def _look_again(self) -> None:
        await self.typeahead.delivered()
        self.ui.repaint()

    def exit_message(self) -> str:
        lines = [f"A review waits on thread {one_line(each)}." for each in sorted(self._left_waiting)]
        return "\n".join([*lines, "Run the same command again to answer."]) if lines else ""

    def badge(self) -> Content | None:
        agenda = self._agendas.get(_waiting_key(self.view))
        if agenda is None or not agenda.answered:
            return None
        return styled((f"{agenda.answered} of {len(agenda.questions)} answered", WARNING))

    @command(
        "review.open",
        "c s",
        "answer",
        "Answer the question that the run waits on",
        needs=Ability.RUN,
        when=lambda view: view.can_answer,
        footer=5,
    )
    def reopen(self) -> None:
        self.cursor.follow()
        self._open()

    @command(
        "review.read",
        "v",
        "read the question",
        "Read a question that cannot be answered here",
        when=lambda view: bool(view.waiting) and view.at_end and not view.can_answer,
        footer=6,
    )
    def read(self) -> None:
        self._open()

    def _open(self) -> None:
        self._offered = key = _waiting_key(self.view)
        agenda = self._agendas.setdefault(key, Agenda(self.view.waiting))
        self._ask(agenda, agenda.unanswered() or agenda.questions[0])

    def _ask(self, agenda: Agenda, question: AgendaItem, *, raw: bool = False) -> None:
        view, showcase = self.view, self.ui.showcase
        number, count = agenda.questions.index(question) + 1, len(agenda.questions)
        turn = AgendaTurn(
            question, number, count, agenda.given(question), agenda.resume_value(question), _refusal(view)
        )
        review = showcase.review(question.interrupt.value) if showcase and not raw else None
        self.panels.zoom(None)
        moves = {"history.back": "back", "history.forward": "forward"}
        hints = [Hint(key, label) for id_, label in moves.items() for key in self.keys.commands[id_].keys[:1]]
        backdrop = Backdrop(self.panels.side, self.cursor.scrub, self.typeahead, hints)
        self._dialog = ReviewDialog(review, turn, backdrop) if review else InterruptDialog(turn, backdrop)
        self._dialog.warn(_warnings(view, question.interrupt))
        self._asked_on = _waiting_key(view)
        self.ui.ask(self._dialog, partial(self._replied, agenda, question))

    def _replied(self, agenda: Agenda, question: AgendaItem, reply: TurnResult) -> None:
        view = self.view
        if self._agendas.get(_waiting_key(view)) is not agenda:
            return self._say_moved_on()
        if not isinstance(reply, Resolution):
            return self._ask(agenda, agenda.following(question) if reply == "next" else question, raw=reply == "raw")
        agenda.give(question, reply)
        if following := agenda.unanswered(after=question):
            return self._ask(agenda, following)
        del self._agendas[_waiting_key(view)]
        self._left_waiting.discard(view.thread_id or "")
        return self.control.answer(view.leaf.id, agenda.resume_values())

    def _say_moved_on(self) -> None:
        self.ui.tell("The thread has moved on, so that question no longer waits. Nothing was sent.", "warning")


def _waiting_key(view: View) -> Hashable:
    """A node that asks again does so at the same checkpoint and with the same id."""
    if not view.waiting:
        return None
    asked = tuple((each.id, fingerprint(each.value)) for each in view.waiting)
    return (view.thread_id, view.line[-1].entry.id, view.at_head, asked)


def _refusal(view: View) -> str:
    if view.is_watched:
        return "The program answers this itself. Backedge only watches."
    if Ability.RUN not in view.abilities:
        return "Read-only. To answer, join the graph's code: backedge run TARGET --db DB --thread ID."
    return "" if view.at_head else "Only a thread's newest branch can be answered. Fork this one to be asked again."


def _warnings(view: View, interrupt: Interrupt) -> list[Finding]:
    asker = (_REPEATED, interrupt.namespace, interrupt.node)
    return [each for each in view.findings if (each.code, each.namespace, each.node) == asker]
