"""When something ran, as a bar within the time of the whole that it is part of."""

from textual.content import Content

from backedge.tui.ink import FAINT, INFO, ink


def time_bar(period: tuple[float, float], whole: tuple[float, float], cells: int) -> Content:
    scale = cells / max(whole[1] - whole[0], 1e-9)
    start = min(int((period[0] - whole[0]) * scale), cells - 1)
    length = min(max(round((period[1] - period[0]) * scale), 1), cells - start)
    return ink(("·" * start, FAINT), ("━" * length, INFO), ("·" * (cells - start - length), FAINT))
