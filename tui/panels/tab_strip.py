"""The names of the inspector's tabs."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.style import Style

from backedge.tui.keys import spell
from backedge.tui.styles import CHOSEN, FAINT, MUTED, styled
from backedge.tui.widgets.lines import LineWidget

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Caption(NamedTuple):
    title: str
    short_title: str
    is_shown: bool
    has_content: bool


class TabStrip(LineWidget):
    """Every tab keeps its name and its place. Where room is short, the keys shrink and then go."""

    DEFAULT_CSS = "TabStrip { height: 1; background: $surface; }"

    def __init__(self, keys: Sequence[str], choose: Callable[[int], None]) -> None:
        super().__init__()
        self._keys, self._choose = [spell(key) for key in keys], choose
        self._captions: list[Caption] = []

    def show(self, captions: list[Caption]) -> None:
        if captions != self._captions:
            self._captions = captions
            self.refresh()

    def line_at(self, y: int) -> Content:
        for line in self._forms():
            if line.cell_length <= self.size.width:
                break
        return line

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("tab")) is not None:
            self._choose(index)

    def _forms(self) -> Iterator[Content]:
        """Yields the strip at each length, the fullest first."""
        spaced = [f"{key} " for key in self._keys]
        raised = [key.translate(_RAISED) if key.isdigit() else f"{key} " for key in self._keys]
        of_others = [key * (not each.is_shown) for key, each in zip(raised, self._captions, strict=False)]
        for keys, gap in ((spaced, "  "), (spaced, " "), (raised, " "), (of_others, " "), ([], " ")):
            yield self._line(keys, gap, in_short=False)
        yield self._line([], " ", in_short=True)

    def _line(self, keys: Sequence[str], gap: str, *, in_short: bool) -> Content:
        labels = []
        for index, caption in enumerate(self._captions):
            key, title = "".join(keys[index : index + 1]), caption.short_title if in_short else caption.title
            if caption.is_shown:
                label = styled((f"[{key}{title}]", CHOSEN))
            else:
                label = styled((key, MUTED), title) if caption.has_content else styled((key + title, FAINT))
            labels.append(label.stylize(Style.from_meta({"tab": index})))
        return Content(gap).join(labels)
