"""What the probe captures of a run, serialized so that later changes to the program's objects do not reach it."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from backedge.model.codec import Packed
from backedge.model.packing import pack

_NONE: Mapping[str, bytes] = MappingProxyType({})


class PackedNote(NamedTuple):
    checkpoint_id: str
    kind: str
    """The name of the note's class."""
    fields: bytes
    """A dict of its fields, but for `values`. One that has its default may be left out."""
    values: Mapping[str, bytes] = _NONE
    """The fields that may be long, each packed apart."""
    series: str = ""
    """Notes with the same name here are likely to have values that grow from one to the next, as prompts do."""

    @classmethod
    def of(cls, checkpoint_id: str, note: object) -> "PackedNote":
        return cls(checkpoint_id, type(note).__name__, pack(note))


class PackedCheckpoint(NamedTuple):
    ns: str
    id: str
    parent_id: str | None
    metadata: Mapping[str, Any]
    main: Packed
    """The checkpoint without its channels' values. For a file of standard rows, it has them."""
    channels: Mapping[str, Packed]
    notes: Sequence[PackedNote] = ()
    """The notes that are stored only if this is."""
    is_loaded: bool = False
    """The program's checkpointer gave it, so an earlier run may have recorded it."""


class PackedWrites(NamedTuple):
    """One task's writes."""

    ns: str
    checkpoint_id: str
    task_id: str
    task_path: str
    values: Sequence[tuple[int, str, Packed]]
    """The index, the channel and the value of each. A negative index is a status, which replaces an earlier one."""
    is_loaded: bool = False


class Learned(NamedTuple):
    """Secrets that the run has met."""

    secrets: Sequence[tuple[str, str]]
    """The name and the text of each."""


Record: TypeAlias = PackedNote | PackedCheckpoint | PackedWrites | Learned
