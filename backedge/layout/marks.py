"""What a run adds to the drawing of a graph. Marks change how it is painted, not where anything is."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from backedge.model.topology import EdgeKey, NodePath


@dataclass(frozen=True)
class GraphMarks:
    visits: Mapping[NodePath, int] = field(default_factory=dict)
    """In how many steps each node has run."""
    fanned: Mapping[NodePath, int] = field(default_factory=dict)
    """The tasks that a node ran side by side: in the step shown, or else the most so far. Only if several."""
    current: Set[NodePath] = frozenset()
    """The nodes of the step being shown."""
    running: Mapping[NodePath, int] = field(default_factory=dict)
    """How many tasks each node is running now."""
    upcoming: Set[NodePath] = frozenset()
    waiting: Set[NodePath] = frozenset()
    """Interrupted, and waiting for an answer."""
    failed: Set[NodePath] = frozenset()
    flagged: Set[NodePath] = frozenset()
    """Named by a finding."""
    breakpoints: Set[NodePath] = frozenset()
    folded: Set[NodePath] = frozenset()
    """Middleware that has changed nothing. Unlike the other marks, this changes the layout."""
    taken: Mapping[EdgeKey, int] = field(default_factory=dict)
    """How often each edge has been taken, the lit ones included."""
    lit: Set[EdgeKey] = frozenset()
    """The edges by which the run leaves the step being shown."""
    other: Set[EdgeKey] = frozenset()
    """The edges of a second path, for comparison."""
