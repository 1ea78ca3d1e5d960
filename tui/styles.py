"""The screen's few text styles, and the way in for text from a run: never markup, and always printable."""

from collections.abc import Iterable

from textual.content import Content, Span

from backedge.base.text import ELLIPSIS, printable

MUTED = "$foreground 65%"
FAINT = "$foreground 40%"
STRONG = "bold"
NAME = "bold $text-primary"
KEY = "bold $text-accent"
INFO = "$text-primary"
ACCENT = "$text-accent"
GOOD = "$text-success"
WARNING = "$text-warning"
BAD = "$text-error"
MATCH = "bold underline $text-accent"
CHOSEN = "bold $text-primary on $primary 20%"

STATUS = {
    "empty": ("○", MUTED),
    "running": ("▶", GOOD),
    "held": ("‖", INFO),
    "paused": ("?", WARNING),
    "finished": ("✓", GOOD),
    "failed": ("✗", BAD),
    "unfinished": ("■", WARNING),
    "cut": ("!", WARNING),
}
"""The glyph and style of each phase of a run, and each status of a thread."""

Piece = str | tuple[str, str] | Content


def styled(*pieces: Piece) -> Content:
    """Joins plain strings, (text, style) pairs and finished content."""
    texts, spans, end = [], [], 0
    for piece in pieces:
        if isinstance(piece, Content):
            text = piece.plain
            spans += [Span(start + end, stop + end, style) for start, stop, style in piece.spans]
        else:
            text, style = (piece, "") if isinstance(piece, str) else piece
            text = printable(text).replace("\t", "    ")
            spans += [Span(end, end + len(text), style)] if style and text else ()
        texts.append(text)
        end += len(text)
    return Content("".join(texts), spans, strip_control_codes=False)


def joined(pieces: Iterable[Piece], separator: str = " · ") -> Content:
    """Leaves out the pieces that are empty."""
    return Content.styled(separator, FAINT).join([content for content in map(styled, pieces) if content])


def flow(pieces: Iterable[Content], width: int, gap: str = "  ") -> list[Content]:
    """Wraps between pieces, and never within one."""
    lines: list[Content] = []
    for piece in pieces:
        if lines and lines[-1].cell_length + len(gap) + piece.cell_length <= width:
            lines[-1] = styled(lines[-1], gap, piece)
        else:
            lines.append(piece)
    return lines


def cut(text: str, limit: int = 3_000) -> str:
    return text if len(text) <= limit else text[:limit] + ELLIPSIS


def cut_lines(lines: list[Content], count: int, width: int) -> list[Content]:
    """Keeps the first lines, and ends them with a sign if there were more."""
    if len(lines) <= count or count <= 0:
        return lines[: max(count, 0)]
    return [*lines[: count - 1], styled(lines[count - 1].rstrip().truncate(width - 1), (ELLIPSIS, ACCENT))]


def marked(text: str, spans: Iterable[tuple[int, int]]) -> Content:
    """Cuts before it escapes, because escaping moves the offsets."""
    pieces: list[Piece] = []
    done = 0
    for start, end in sorted(spans):
        if end > done:
            pieces += [text[done:start], (text[max(start, done) : end], MATCH)]
            done = end
    return styled(*pieces, text[done:])


def status(phase: str) -> Content:
    glyph, style = STATUS[phase]
    return styled((f"{glyph} {phase}", style))


def time_bar(period: tuple[float, float], whole: tuple[float, float], cells: int) -> Content:
    """When something ran, as a bar within the time of the whole that it is part of."""
    scale = cells / max(whole[1] - whole[0], 1e-9)
    start = min(int((period[0] - whole[0]) * scale), cells - 1)
    length = min(max(round((period[1] - period[0]) * scale), 1), cells - start)
    return styled(("·" * start, FAINT), ("━" * length, INFO), ("·" * (cells - start - length), FAINT))
