"""A program that forks its newest branch again and again makes a tree as deep as it has branches."""

import sys

from backedge.history.timeline import Branch, Flow, StepOutline, line_of
from backedge.model import Entry


def test_a_line_is_read_through_more_forks_than_python_has_frames():
    depth = sys.getrecursionlimit() + 1
    outlines = [StepOutline(Entry(f"{step:05}", None, step, "fork"), Flow(()), False) for step in range(depth)]
    branches = [Branch((outline,), step - 1 if step else None, step) for step, outline in enumerate(outlines)]
    assert line_of(branches, depth - 1) == tuple(outlines)
