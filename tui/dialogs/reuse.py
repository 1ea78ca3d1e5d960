"""The part of a fork's dialog that says what is reused, and lists the tools to switch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from backedge.base.text import one_line, plural
from backedge.replays.branching import Reusable
from backedge.replays.forecast import ToolForecast, forecast, switched
from backedge.replays.policy import ASKED_FOR, Policy
from backedge.tui.styles import GOOD, MUTED, STRONG, WARNING, Piece, styled
from backedge.tui.widgets.rows import Row

_MOST_NAMED, _WIDEST_NAME = 4, 24
_FATES = {
    "runs": ("●", "runs", WARNING),
    "may run": ("?", "runs if it has changed", ""),
    "unchanged": ("=", "reused, unless what it is given has changed", GOOD),
    "kept": ("=", "reused even if it has changed, unless its arguments have", GOOD),
}
"""Those that run come first."""


class ForkRemark(NamedTuple):
    glyph: str
    text: Piece
    style: str


class Reuse:
    """What a fork will reuse. Its `policy` follows the user's switches."""

    def __init__(self, reusable: Reusable, policy: Policy, runs: str) -> None:
        """`runs` names the code that will run."""
        self.policy, self.forecast = policy, forecast(reusable, policy)
        self._reusable, self._runs = reusable, runs
        self._order = {each.name: [*_FATES].index(each.fate) for each in self.forecast.tools}
        """A tool keeps its place as it is switched."""

    def remarks(self) -> Iterator[ForkRemark]:
        reused, tokens = self.forecast.reused, self.forecast.tokens
        if not reused:
            effects = "model calls, tool calls, and writes to anything outside the state"
            yield ForkRemark("!", f"{self._runs} will run again, with their side effects: {effects}.", WARNING)
            if unrecorded := self._reusable.unrecorded:
                yield ForkRemark("·", f"Nothing is reused. This thread has no recording: {unrecorded}.", MUTED)
            return
        kinds = ", ".join(plural(count, f"{kind.replace('http', 'HTTP')} call") for kind, count in reused.items())
        saved = f", for {plural(tokens, 'token')}" if tokens else ""
        yield ForkRemark("=", f"Reused if their requests are unchanged: {kinds}{saved}.", GOOD)
        others = "So will each call that is new or changed."
        yield ForkRemark("!", f"{self._runs} will run again, with any side effects. {others}", WARNING)
        if made := [
            f"{_counted(name, count)} ({_worded(why)})" for (name, why), count in self.forecast.made.most_common()
        ]:
            more = f", and {len(made) - _MOST_NAMED} more" if len(made) > _MOST_NAMED else ""
            yield ForkRemark("!", f"Made in any case: {', '.join(made[:_MOST_NAMED])}{more}.", WARNING)

    def tool_rows(self, switch: Callable[[ToolForecast], object]) -> Iterator[Row]:
        tools = sorted(self.forecast.tools, key=lambda each: self._order.get(each.name, len(_FATES)))
        names = [_counted(each.name, each.calls) for each in tools]
        width = max(map(cell_len, names), default=0)
        for tool, name in zip(tools, names, strict=True):
            glyph, fate, style = _FATES[tool.fate]
            if tool.why:
                fate = f"{fate if tool.runs == tool.calls else f'{tool.runs} will run'}: {_worded(tool.why)}"
            text = styled((f"{glyph} ", style), (set_cell_size(name, width + 2), STRONG), (fate, style))
            yield Row(text, tool.name, lines=None, hang=width + 4, action=partial(switch, tool))

    def switch(self, name: str) -> None:
        self.policy = switched(self._reusable, self.policy, name)
        self.forecast = forecast(self._reusable, self.policy)


def _counted(name: str, count: int) -> str:
    return one_line(name, _WIDEST_NAME) + (f" ×{count:,}" if count > 1 else "")


def _worded(why: str) -> str:
    return "marked" if why == ASKED_FOR else why
