"""Shows notices in lines of their own, so that they cover nothing."""

from textual.content import Content
from textual.notifications import SeverityLevel
from textual.widgets import Static

from backedge.model.notice import Notice
from backedge.tui.styles import BAD, INFO, WARNING, styled

_SEVERITIES = {"information": ("› ", INFO, 5), "warning": ("! ", WARNING, 8), "error": ("✗ ", BAD, 12)}
"""The glyph, the style and the seconds of each severity."""
_KEPT = 3


class NoticeBar(Static):
    DEFAULT_CSS = """
    NoticeBar { display: none; height: auto; max-height: 50%; padding: 0 1; background: $panel; }
    NoticeBar.-telling { display: block; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._notices: list[Notice] = []

    def add(self, text: str, severity: SeverityLevel) -> None:
        """The newest stands first. It replaces plain information, and leaves warnings and errors their time."""
        notice = Notice(text, severity)
        self._show([notice, *(each for each in self._notices if each.severity != "information" and each != notice)])
        self.set_timer(
            _SEVERITIES[severity][2], lambda: self._show([each for each in self._notices if each is not notice])
        )

    def on_click(self) -> None:
        self._show([])

    def _show(self, notices: list[Notice]) -> None:
        self._notices = notices[:_KEPT]
        self.set_class(bool(notices), "-telling")
        self.update(Content("\n").join(styled(_SEVERITIES[each.severity][:2], each.text) for each in self._notices))
