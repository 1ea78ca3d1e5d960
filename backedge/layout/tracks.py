"""Routes the hops across one gap between layers, each sideways run on a track of its own."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from backedge.layout.layers import Hop


@dataclass(eq=False, slots=True)
class _Run:
    """A horizontal stretch of a hop, which comes down at `start` and goes on from `end`."""

    hop: Hop
    start: int
    end: int


def assign_tracks(hops: list[Hop], stem: int) -> int:
    """Set the turns of each hop, and return how many rows the gap needs."""
    # For each column, the first row that is below every run and arrowhead so far.
    depth: defaultdict[int, int] = defaultdict(lambda: stem)
    for hop in hops:
        if hop.back and hop.upper.node is not None:
            depth[hop.top] = 1

    for run in _stacking_order(hops):
        columns = range(min(run.start, run.end), max(run.start, run.end) + 1)
        row = max(depth[column] for column in columns)
        depth.update(dict.fromkeys(columns, row + 1))
        run.hop.turns += [(run.start, row), (run.end, row)]

    rows = max([1, *depth.values()])
    for hop in hops:
        if not hop.back and hop.lower.node is not None:
            rows = max(rows, depth[hop.bottom] + 1)
        rows = max(rows, _rows_to_show_its_kind(hop))
    return rows


def _rows_to_show_its_kind(hop: Hop) -> int:
    """Corners and arrowheads are neither dashed nor dotted, so a short edge needs a plain cell besides."""
    sideways = abs(hop.top - hop.bottom)
    if hop.upper.node is None or hop.lower.node is None or sideways > 1:
        return 1
    return 1 + sideways + hop.back + (hop.edge.conditional or hop.edge.observed)


def _stacking_order(hops: list[Hop]) -> list[_Run]:
    """The runs from the top down, in an order in which no two hops share a stretch of one column."""
    loops = [_Run(hop, hop.top, hop.bottom) for hop in hops if hop.upper is hop.lower]
    runs = [_Run(hop, hop.top, hop.bottom) for hop in hops if hop.upper is not hop.lower and hop.top != hop.bottom]
    # Of two runs that go the same way, the one that starts further along goes on top. Then they do not cross.
    runs.sort(key=lambda run: (0, -run.start) if run.end > run.start else (1, run.start))
    unplaced = {run.start: run for run in runs}
    used_columns = {column for hop in hops for column in (hop.top, hop.bottom)}

    order = loops
    for run in runs:
        # A run may only go down a column that the run which starts there has already left.
        waiting = []
        column = run.start
        while column in unplaced:
            waiting.append(unplaced.pop(column))
            column = waiting[-1].end
        if waiting and column == run.start:
            # They wait for each other in a ring, so the first steps aside into a free column until the rest are by.
            aside = _free_column((run.start + run.end) // 2, used_columns)
            used_columns.add(aside)
            order.append(_Run(run.hop, run.start, aside))
            run.start = aside
        order.extend(reversed(waiting))
    return order


def _free_column(near: int, used: set[int]) -> int:
    candidates = (column for distance in count() for column in (near - distance, near + distance))
    return next(column for column in candidates if column >= 0 and column not in used)
