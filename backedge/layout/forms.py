"""The densities at which a graph can be drawn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    boxed: bool
    """Whether nodes are boxes of three rows, or labels of one."""
    gutter: int
    """Columns between neighbours in a layer."""
    stem: int
    """Rows that an edge runs straight before it may turn."""
    name_width: int
    tally_width: int
    """Columns kept after every name for its flag and visit count."""


ROOMY = Form(boxed=True, gutter=3, stem=1, name_width=28, tally_width=4)
BOXED = Form(boxed=True, gutter=1, stem=0, name_width=24, tally_width=3)
AIRY = Form(boxed=False, gutter=2, stem=1, name_width=24, tally_width=4)
COMPACT = Form(boxed=False, gutter=1, stem=0, name_width=20, tally_width=3)

FORMS = (ROOMY, BOXED, AIRY, COMPACT)
"""Roomiest first."""
