"""Says what a new branch will run and reuse, and asks how to begin it."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar, Literal, NamedTuple

from textual import events
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from backedge.base.text import one_line, plural
from backedge.model.wording import node_list
from backedge.replays.branching import Reusable
from backedge.replays.policy import ASKED_FOR, Policy
from backedge.service.branching import ForkPlan
from backedge.tui.dialogs.base import Dialog
from backedge.tui.keys import spell
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, GOOD, INFO, KEY, MUTED, WARNING, Piece, styled
from backedge.tui.typeahead import Typeahead
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_MOST_NAMED = 4

Decision = Literal["run", "step", "afresh", "back", "edit", "answer", "write"]

_KEYS: dict[Decision, str] = {
    "run": "c",
    "step": "s",
    "afresh": "a",
    "back": "b",
    "edit": "e",
    "answer": "n",
    "write": "o",
}
_STARTS = ("run", "step", "afresh")


class ForkRemark(NamedTuple):
    glyph: str
    text: Piece
    style: str


class ForkDialog(Dialog[Decision]):
    DEFAULT_CSS = """
    ForkDialog {
        & > #frame { max-width: 80; height: auto; max-height: 100%; }
        #remarks { height: auto; }
        #choices { height: auto; margin-top: 1; }
    }
    """
    AUTO_FOCUS = "#choices"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "cancel"),
        Binding("enter", "drop_if_typed_ahead", priority=True),
        *(Binding(key, f"decide({decision!r})") for decision, key in _KEYS.items()),
    ]

    def __init__(
        self, title: str, remarks: Sequence[ForkRemark], choices: dict[Decision, str], guard: Typeahead | None = None
    ) -> None:
        """With a `guard`, no choice is under the cursor, and keys that were typed ahead choose nothing."""
        super().__init__(title, [Hint("enter", "choose"), Hint("down", "move")], cancel="cancel")
        self._offered = choices
        self._remarks = RowView(has_cursor=False, id="remarks")
        self._remarks.set_rows(partial(_remark_rows, remarks))
        self._choices = RowView(id="choices")
        self._choices.set_rows(self._choice_rows)
        self._choices.styles.height = len(choices)
        self._guard, self._shown_at = guard, math.inf
        if guard is None:
            self._choices.move_to(0)

    def compose_body(self) -> ComposeResult:
        yield self._remarks
        yield self._choices

    def on_mount(self) -> None:
        self._shown_at = time.monotonic()

    def on_resize(self, event: events.Resize) -> None:
        # The border, the gap and the keys take four lines. On a tiny screen the remarks scroll, and the choices stay.
        self._remarks.styles.max_height = max(event.size.height - len(self._offered) - 4, 1)

    def action_decide(self, decision: Decision) -> None:
        if decision in self._offered and not self._is_typed_ahead:
            self.finish(decision)

    def action_drop_if_typed_ahead(self) -> None:
        if not self._is_typed_ahead:
            raise SkipAction

    @property
    def _is_typed_ahead(self) -> bool:
        return self._guard is not None and self._guard.pressed_at <= self._shown_at

    def _choice_rows(self) -> Iterator[Row]:
        for decision, text in self._offered.items():
            yield Row(styled((spell(_KEYS[decision]), KEY), " ", text), action=partial(self.finish, decision))


def _remark_rows(remarks: Sequence[ForkRemark]) -> Iterator[Row]:
    for glyph, text, style in remarks:
        yield Row(styled(f"{glyph} ", text).stylize_before(style), lines=None, hang=2)


def reuse_remarks(reusable: Reusable, policy: Policy, runs: str) -> Iterator[ForkRemark]:
    """`runs` names the code that will run."""
    forecast = reusable.forecast(policy)
    if not forecast.reused:
        effects = "model calls, tool calls, and writes to anything outside the state"
        yield ForkRemark("!", f"{runs} will run again, with their side effects: {effects}.", WARNING)
        if reusable.unrecorded:
            yield ForkRemark("·", f"Nothing is reused. This thread has no recording: {reusable.unrecorded}.", MUTED)
        return
    kinds = ", ".join(plural(count, f"{kind.replace('http', 'HTTP')} call") for kind, count in forecast.reused.items())
    tokens = f", for {plural(forecast.tokens, 'token')}" if forecast.tokens else ""
    yield ForkRemark("=", f"Reused if their requests are unchanged: {kinds}{tokens}.", GOOD)
    others = "each call that is new or changed, and each tool whose code has changed"
    yield ForkRemark("!", f"{runs} will run again, with any side effects. So will {others}.", WARNING)
    made = [
        f"{one_line(name, 40)}{f' ×{count}' if count > 1 else ''} ({'marked' if why == ASKED_FOR else why})"
        for (name, why), count in forecast.made.most_common()
    ]
    if made:
        more = f", and {len(made) - _MOST_NAMED} more" if len(made) > _MOST_NAMED else ""
        yield ForkRemark("!", f"Made in any case: {', '.join(made[:_MOST_NAMED])}{more}.", WARNING)


def fork_remarks(plan: ForkPlan, policy: Policy) -> Iterator[ForkRemark]:
    return reuse_remarks(plan.reusable, policy, f"{node_list(plan.step.next)} and every node after it")


def fork_dialog(
    title: str,
    remarks: Sequence[ForkRemark],
    choices: dict[Decision, str],
    plan: ForkPlan,
    view: View,
    guard: Typeahead,
) -> ForkDialog:
    """Returns the dialog for a fork. On another program's thread it first says where the fork goes."""
    if not plan.is_anothers:
        return ForkDialog(title, remarks, choices)
    name = one_line(view.thread_id or "", 40)
    if plan.fork.in_place or (view.program and view.program.write):
        consequence = (
            f"This changes the real thread {name}. The program that owns it will go on from this fork, and will no "
            "longer see any later step or turn."
        )
        starts = {key: f"{text}, in the real thread" for key, text in choices.items() if key in _STARTS}
        return ForkDialog(title, [ForkRemark("!", consequence, f"bold {BAD}"), *remarks], choices | starts, guard)
    copied = ForkRemark("+", f"This goes to a copy. Thread {name} is another program's, and stays as it is.", INFO)
    return ForkDialog(title, [copied, *remarks], {**choices, "write": "Change the real thread instead…"})


def closing_remarks(view: View, *, branches: bool = True) -> Iterator[ForkRemark]:
    """Says what a fork does to the run that is going, and to what is stored."""
    if view.live:
        yield ForkRemark("■", "The run that is going now stops first.", WARNING)
    begins = "starts a new branch" if branches else "goes on from the branch's end"
    yield ForkRemark("·", f"This {begins}. Stored steps stay as they are.", MUTED)
