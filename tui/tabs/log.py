"""What the step's nodes printed, logged and streamed, by node."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.content import Content

from backedge.base.text import one_line
from backedge.model import LogLine
from backedge.model.wording import node_name
from backedge.tui.state.console import visible
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, BAD, MUTED, NAME, STRONG, WARNING, styled
from backedge.tui.widgets.rows import Row, paged

_STREAM_STYLES = {"stderr": WARNING, "warning": WARNING, "error": BAD, "critical": BAD, "custom": ACCENT}


def log_rows(view: View) -> Iterator[Row]:
    if view.output:
        heading = styled(("Outside any node", STRONG), (" not stored", MUTED))
        yield Row(
            heading,
            "output",
            lambda: (Row(styled(one_line(text, 600)), lines=4, value=text) for text in view.output),
        )
    written, since = _lines(view)
    yield from paged(_by_task(written, ""))
    yield from _by_task(since, " since this checkpoint")


def _lines(view: View) -> tuple[list[LogLine], list[LogLine]]:
    """Those of the tasks that produced the step, and of tasks that have produced none: they run, wait or failed."""
    if view.step is None:
        return [], []
    return view.step.noted(LogLine), view.step.own_noted(LogLine) if view.at_end else []


def _by_task(lines: Sequence[LogLine], remark: str) -> Iterator[Row]:
    tasks: dict[str, list[LogLine]] = {}
    for line in lines:
        tasks.setdefault(line.task_id, []).append(line)
    for number, own in enumerate(tasks.values()):
        heading = styled(("log of ", MUTED), (node_name(own[0].node), NAME), (remark, MUTED))
        yield Row(heading, (remark, number), partial(map, _row, own), opened=len(tasks) <= 20)


def _row(line: LogLine) -> Row:
    def text() -> Content:
        source = "" if line.stream == "stdout" else f"{line.stream}: "
        return styled((source, _STREAM_STYLES.get(line.stream, MUTED)), visible(line.text))

    return Row(text, lines=8, value=line.text)
