"""Reads what two tasks wrote to the custom stream, as far as it can be compared."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from backedge.base.text import cut
from backedge.model import LogLine, Note, TaskRun
from backedge.model.notes import CHUNKS_LEFT_OUT

_CUT_AT = 4_000


class Chunks(NamedTuple):
    recorded: list[str]
    new: list[str]
    is_whole: bool


def chunks_of(recorded: Sequence[Note], new: Sequence[Note], *, are_cut: bool) -> Chunks:
    """In the recordings of early releases, chunks `are_cut` as any line of a log is, and end where that does."""
    (was, old_is_whole), (now, new_is_whole) = _last_try(recorded, are_cut), _last_try(new, False)
    if not (was or now) and new_is_whole:
        return Chunks([], [], is_whole=True)
    was, now = was if new_is_whole else was[: len(now)], now if old_is_whole else now[: len(was)]
    short = [cut(each, _CUT_AT) for each in now] if are_cut else now
    return Chunks(was, short, old_is_whole and new_is_whole and short == now)


def _last_try(notes: Sequence[Note], ends_at_any_remark: bool) -> tuple[list[str], bool]:
    def goes_on(line: LogLine) -> bool:
        return line.stream != "backedge" or not (ends_at_any_remark or line.text == CHUNKS_LEFT_OUT)

    began_at = max((each.started_at for each in notes if isinstance(each, TaskRun)), default=0.0)
    lines = [each for each in notes if isinstance(each, LogLine) and each.at >= began_at]
    kept = [*takewhile(goes_on, lines)]
    return [each.text for each in kept if each.stream == "custom"], len(kept) == len(lines)
