"""Plays a thread's stored steps, forwards or backwards, up to a breakpoint or a finding. No user's code runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from backedge.findings.scan import Scan
from backedge.history.stops import breakpoints_met
from backedge.history.tally import Tally
from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.model import Finding
from backedge.service.branching import line_through
from backedge.service.session import Session

Direction = Literal[1, -1]


@dataclass(frozen=True)
class PlayedStep:
    """A stored step that playing has come to."""

    checkpoint_id: str
    position: int
    """The step's place on its branch."""
    stopped_by: tuple[str, ...]
    """The breakpoints and findings at the step."""
    is_last: bool
    """Whether playing stops here, for one of those or at the branch's end."""


def play(
    session: Session,
    thread_id: str,
    checkpoint_id: str,
    direction: Direction,
    *,
    leaf_id: str | None = None,
    findings: Callable[[Line], Sequence[Finding]] | None = None,
) -> Iterator[PlayedStep]:
    """Yields each step beyond a checkpoint, up to the one at which playing stops. The caller sets the pace.

    It follows the branch that ends at `leaf_id`, or by default the newest one that has the checkpoint.
    A caller that scans the thread itself gives a branch's `findings`, which spares a second scan.
    """
    history = session.threads.get(thread_id)
    start = history.find(checkpoint_id).entry.id
    line, tally = line_through(history, start, leaf_id), Tally()
    findings = findings or _scanned(history).on
    first = [outline.entry.id for outline in line].index(start) + direction
    positions = range(first, len(line) if direction > 0 else -1, direction)
    for position in positions:
        here = line[position].entry.id
        found = [f"finding {each.code}" for each in findings(line) if each.checkpoint_id == here]
        reasons = (*_breakpoints_at(session, history, line, position, tally), *found)
        yield PlayedStep(here, position, reasons, is_last=bool(reasons) or position == positions[-1])
        if reasons:
            return


def _scanned(history: History) -> Scan:
    scan = Scan(history)
    for _ in scan.read():
        pass
    return scan


def _breakpoints_at(session: Session, history: History, line: Line, position: int, tally: Tally) -> list[str]:
    state, outline = session.state, line[position]
    if not state.breakpoints:
        return []
    tally.move(line, position, history.topology_at(outline.entry.id))
    graph = history.other_graph_at(outline.entry.id) or (history.launch.graph if history.launch else state.graph)
    return breakpoints_met(state.breakpoints, history.step(outline), tally.visits, graph)
