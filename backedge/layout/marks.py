"""What a run adds to the drawing of a graph. Marks change how it is painted, never where anything is."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

NodePath = tuple[str, ...]
"""A node by the subgraphs that hold it and then its own name, such as ("team", "writer")."""

EdgeKey = tuple[tuple[str, ...], str, str]
"""An edge as (namespace, source, target). The namespace of the outermost graph is ()."""


@dataclass(frozen=True)
class GraphMarks:
    visits: Mapping[NodePath, int] = field(default_factory=dict)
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
    taken: Set[EdgeKey] = frozenset()
    lit: Set[EdgeKey] = frozenset()
    """The edges into the step being shown."""
    other: Set[EdgeKey] = frozenset()
    """The edges of a second path, for comparison."""
