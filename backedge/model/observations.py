"""The notes that the probe's checks make for the rules in `backedge.findings`. They are stored, as all notes are."""

from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Returned:
    """What a task's return value showed and its stored writes do not. Noted only where there is something to say."""

    task_id: str
    node: str
    strange_keys: tuple[str, ...] = ()
    """Keys that are not known to be channels."""
    echoed: tuple[str, ...] = ()
    """Channels with a reducer, to which it gave back the very list that it was given."""
    goto: tuple[str, ...] = ()
    """Where its `Command` led, if the node also has a static edge."""


@dataclass(frozen=True)
class Mutation:
    """A value of the state changed in place while a task ran, or while its write was reduced."""

    task_id: str
    node: str
    channel: str
    how: Literal["changed", "assigned", "reduced"]
    """`assigned` is to a key of the node's own copy of the state."""
    path: str
    before: str
    after: str
    alongside: tuple[str, ...] = ()
    """Other nodes that held the same object at the time."""


@dataclass(frozen=True)
class LossyValue:
    """Part of this checkpoint will be read back as another type."""

    channel: str
    path: str
    went_in: str
    comes_back: str | None
    """None where LangGraph cannot store it at all."""
    importable: bool = True
    """Whether LangGraph can find its class by module and name."""


@dataclass(frozen=True)
class OutOfSteps:
    """The graph or subgraph met its recursion limit at this checkpoint."""


Observation: TypeAlias = Returned | Mutation | LossyValue | OutOfSteps
