"""What a run came to, in plain view above the inspector: its outcome, its failure, or the question that waits."""

from dataclasses import dataclass

from textual.content import Content
from textual.geometry import Size

from backedge.base.text import one_line
from backedge.history.failures import culprit, failure_text
from backedge.model.wording import node_list
from backedge.project.showcase import Showcase
from backedge.tui.keys import Keymap
from backedge.tui.state.view import View
from backedge.tui.styles import INFO, KEY, cut, cut_lines, styled
from backedge.tui.widgets.lines import LineWidget

_GLYPHS = {"good": "✓", "neutral": "○", "bad": "✗"}
_GUTTER = 4
_LEAST_LEFT = 7
"""The banner's border, and an inspector with one row."""


@dataclass(frozen=True)
class Summary:
    title: str
    tone: str
    text: str
    citations: tuple[str, ...] = ()
    details: str = ""
    """All that there is to read, for the viewer."""
    hint: tuple[str, str] = ("outcome.read", "read all")
    """A command's id, and what it does here."""
    is_outcome: bool = False
    """It is what a bundled graph makes of its state, and no news beside that graph's conversation."""


def summary_of(view: View, showcase: Showcase | None) -> Summary | None:
    """Only what is true at the step that is shown."""
    if view.loading.choices:
        return Summary(
            "? no graph is chosen", "waiting", "There are several to choose from.", hint=("start.new", "choose")
        )
    if view.load_failed:
        message = view.loading.message
        return Summary("✗ the graph did not load", "bad", message.strip().rpartition("\n")[2], details=message)
    if view.at_end and (failure := view.failure):
        title = f"✗ {culprit(failure)} failed"
        hint = ("outcome.traceback", "traceback") if failure.traceback else Summary.hint
        return Summary(title, "bad", failure.message, details=failure_text(failure), hint=hint)
    if view.at_end and view.phase == "cut":
        return Summary("! the recording was cut", "waiting", view.reason, details=view.reason)
    if view.at_end and view.waiting:
        asks = f"{node_list(each.node for each in view.waiting)} waits for an answer."
        asks += " The program answers it, not Backedge." if view.is_watched else ""
        hint = ("review.open", "answer") if view.can_answer else ("review.read", "read")
        return Summary("? paused", "waiting", asks, hint=hint)
    if showcase and view.step and not view.step.entry.ns and (outcome := showcase.outcome(view.step.values)):
        details = "\n\n".join([outcome.text, *(["Sources: " + ", ".join(outcome.citations)] * bool(outcome.citations))])
        return Summary(
            f"{_GLYPHS[outcome.tone]} {outcome.label}",
            outcome.tone,
            outcome.text,
            outcome.citations,
            details,
            is_outcome=True,
        )
    return None


class Banner(LineWidget):
    DEFAULT_CSS = """
    Banner {
        height: auto;
        padding: 0 1;
        border: round $warning;
        border-title-color: $text-warning;
        border-title-style: bold;
        border-subtitle-color: $foreground 65%;

        &.-brief { max-height: 40%; }
        &.-good { border: round $success; border-title-color: $text-success; }
        &.-bad { border: round $error; border-title-color: $text-error; }
    }
    """

    def __init__(self, keys: Keymap) -> None:
        super().__init__()
        self._keys = keys
        self.summary: Summary | None = None
        self._wrapped: tuple[int, list[Content], list[Content]] | None = None

    def show(self, view: View, showcase: Showcase | None) -> None:
        summary = summary_of(view, showcase)
        if summary == self.summary:
            return
        was_shown = self.summary is not None
        self.summary, self._wrapped = summary, None
        if summary:
            self.set_classes(f"-{summary.tone}" + " -brief" * (self.has_class("-brief") and was_shown))
            self.border_title = styled(one_line(summary.title))
            self.border_subtitle = styled((self._keys.first(summary.hint[0]), KEY), f" {summary.hint[1]}")
            self.refresh(layout=True)

    def make_brief(self) -> None:
        """Leaves the inspector most of the room, until there is no summary."""
        self.set_class(self.summary is not None, "-brief")

    def needs_all_of(self, room: Size) -> bool:
        """Says whether the summary would leave the inspector too little to be of use."""
        lines = sum(map(len, self._paragraphs(room.width - _GUTTER)))
        return not self.has_class("-brief") and bool(lines) and lines + _LEAST_LEFT > room.height > 0

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return sum(map(len, self._paragraphs(width)))

    def line_at(self, y: int) -> Content:
        width, height = self.size
        text, citations = self._paragraphs(width)
        # The text gives way to the citations, which are what makes it checkable.
        citations = cut_lines(citations, height // 2, width) if len(text) + len(citations) > height else citations
        lines = [*cut_lines(text, height - len(citations), width), *citations]
        return lines[y] if y < len(lines) else Content()

    async def on_click(self) -> None:
        if self.summary:
            await self.run_action(f"screen.command({self.summary.hint[0]!r})")

    def _paragraphs(self, width: int) -> tuple[list[Content], list[Content]]:
        if self.summary is None:
            return [], []
        if self._wrapped is None or self._wrapped[0] != width:
            text, room = cut(self.summary.text), max(width, 2)
            sources = styled(("Sources: " + one_line(", ".join(self.summary.citations), 400), INFO))
            lines = [line for line in styled(text).wrap(room) if line.plain.strip()]
            self._wrapped = (width, lines, sources.wrap(room) if self.summary.citations else [])
        return self._wrapped[1:]
