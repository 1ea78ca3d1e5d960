"""Asks for the answer to any interrupt: a decision on a tool call, a form, text, or raw JSON."""

from collections.abc import Iterator
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.inputs.agenda import AgendaItem, Resolution
from backedge.inputs.approvals import AskedCall, Decision, check_answer, node_path
from backedge.inputs.forms import arguments_forms, forms_of, line_form
from backedge.model import ABSENT, Value
from backedge.model.values import parts
from backedge.tui.dialogs.asking import AgendaTurn, AskingDialog, Backdrop
from backedge.tui.styles import INFO, MUTED, NAME, styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, paged
from backedge.tui.widgets.schema_form import SchemaForm
from backedge.tui.widgets.values import part_rows, value_row

_KEYS = {"approve": "a", "edit": "e", "reject": "v", "respond": "r"}
_SENDS = {"edit": "approve as edited", "reject": "reject"}
_QUESTION_CHARACTERS = 4000
_SHORT_TEXT = 80


class InterruptDialog(AskingDialog):
    AUTO_FOCUS = "RowView"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"decide({verb!r})") for verb, key in _KEYS.items()),
        Binding("ctrl+t", "raw"),
        Binding("ctrl+o", "send_unchecked"),
    ]

    def __init__(self, turn: AgendaTurn, backdrop: Backdrop) -> None:
        interrupt, self._call = turn.question.interrupt, turn.question.call
        super().__init__(f"{node_path(interrupt)} asks", turn, backdrop)
        self._question = RowView()
        self._question.set_rows(lambda: _rows(turn.question, with_schema=bool(turn.refusal)))
        # One for each decision that was begun, and for None, the resume value itself. Going back loses nothing typed.
        self._editors: dict[str | None, SchemaForm] = {}
        self._editor: SchemaForm | None = None
        self._decision: Decision | None = None
        self._refused = False
        if self._call is None and not turn.refusal:
            schema = interrupt.response_schema
            forms = forms_of(schema) if schema else [line_form("Type an answer")]
            self._editor = self._editors[None] = SchemaForm("Answer", forms, turn.given, defaults=True)
        self._show_keys()

    def compose_body(self) -> ComposeResult:
        yield from (self._question, self.notes, *self._editors.values())

    def on_mount(self) -> None:
        if self._editor:
            self._editor.take_focus()

    async def action_decide(self, verb: str) -> None:
        call = self._call
        if call is None or self._editor or self.turn.refusal or not self.may_decide():
            return
        decision = next((each for each in call.decisions if each.verb == verb), None)
        if decision is None:
            self.show_error(f"This call allows only: {', '.join(each.label for each in call.decisions)}.")
        elif decision.takes == "nothing":
            self.finish(Resolution(decision.answer(), whole=False))
        else:
            await self._open(decision, _editor_for(call, decision))

    async def action_raw(self) -> None:
        if self._editor:
            self._editor.action_switch_format()
        elif not self.turn.refusal:
            await self._open(None, SchemaForm("Answer to the whole interrupt", (), self.turn.draft))

    def on_submitted(self) -> None:
        self._send(checked=True)

    def action_send_unchecked(self) -> None:
        """A payload may only look like a known shape, and its node may want something else."""
        if self._refused:
            self._send(checked=False)

    def action_cancel(self) -> None:
        if self._call is None or self._editor is None:
            return super().action_cancel()
        self.set_focus(self._question)
        self._editor.display, self._editor, self._decision = False, None, None
        return self._start_afresh()

    async def _open(self, decision: Decision | None, fresh: SchemaForm) -> None:
        self._decision = decision
        editor = self._editor = self._editors.setdefault(decision.verb if decision else None, fresh)
        if editor is fresh:
            await self.query_one("#frame").mount(editor, after=self.notes)
        editor.display = True
        editor.take_focus()
        self._start_afresh()

    def _send(self, *, checked: bool) -> None:
        editor, decision = self._editor, self._decision
        if editor is None or not self.may_decide():
            return None
        if editor.is_blank and decision is None and (editor.form is None or editor.form.is_plain_text):
            return self.show_error('Type an answer first. An empty text is "" in JSON.')
        try:
            value = editor.read()
        except BackedgeError as error:
            return self.show_error(str(error))
        answer = (
            Resolution(decision.answer(None if value is ABSENT else value), whole=False)
            if decision
            else Resolution(value)
        )
        try:
            if checked:
                self._check(answer)
        except BackedgeError as error:
            self._refused = answer.whole
            self._show_keys()
            return self.show_error(str(error))
        return self.finish(answer)

    def _check(self, answer: Resolution) -> None:
        if self._call and not answer.whole:
            self._call.check(answer.value)
        else:
            check_answer(self.turn.question.interrupt, answer.value)

    @on(SchemaForm.FormatChanged)
    def _start_afresh(self) -> None:
        self._refused = False
        self.show_error("")
        self._show_keys()

    def _show_keys(self) -> None:
        if self.turn.refusal:
            return self.offer([], [Hint("down", "move"), Hint("enter", "open")])
        if self._editor is None:
            decisions = self._call.decisions if self._call else ()
            keys = [Hint(_KEYS[each.verb], each.label) for each in decisions]
            return self.offer(keys, [Hint("down", "move"), Hint("ctrl+t", "JSON")])
        hints = [Hint("enter", _SENDS.get(self._decision.verb, "send") if self._decision else "send")]
        hints += [Hint("ctrl+o", "send unchecked")] * self._refused
        return self.offer(hints, self._editor.hints, is_first_page=self._call is None)


def _editor_for(call: AskedCall, decision: Decision) -> SchemaForm:
    if decision.takes == "arguments":
        forms = arguments_forms(call.arguments, call.arguments_schema)
        return SchemaForm(f"Arguments of {call.name}", forms, call.arguments)
    if decision.takes == "message":
        return SchemaForm("Response", [line_form("Stands in for the tool's result")])
    return SchemaForm("Reason", [line_form("Tell the model why, or leave it blank", required=False)])


def _rows(question: AgendaItem, *, with_schema: bool) -> Iterator[Row]:
    interrupt, call = question.interrupt, question.call
    if call:
        yield Row(styled(("Tool call ", MUTED), (one_line(call.name), NAME)))
        yield from _value_rows(dict(call.arguments))
        if call.description:
            yield Row(Content())
            yield from _value_rows(call.description)
        return
    yield from _value_rows(interrupt.value)
    if with_schema and interrupt.response_schema:
        yield value_row(("expects: ", MUTED), interrupt.response_schema)


def _value_rows(value: Value) -> Iterator[Row]:
    """What is to be decided on is shown whole, within reason."""
    if _is_readable(value):
        yield Row(styled(value), lines=None)
    elif isinstance(value, dict) and value:
        yield from paged((_named_row(name, part) for name, part in value.items()), total=len(value))
    else:
        yield from part_rows(value) if parts(value) else [value_row("", value)]


def _named_row(name: Any, value: Value) -> Row:
    label = f"{one_line(str(name), 60)}: "
    if _is_readable(value) and ("\n" in value or len(value) > _SHORT_TEXT):
        return Row(styled((label, INFO), value), lines=None, hang=len(label))
    return value_row((label, INFO), value, hang=len(label))


def _is_readable(value: Value) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _QUESTION_CHARACTERS
