"""Notes which of the ids in a thread its program made itself, since a replay may put new ones only in their place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import xxhash

from backedge.base.generated import SHORTEST_ID, IdSet
from backedge.model import Call, LogLine
from backedge.model.msgpack import header_size
from backedge.model.notes import OwnIds
from backedge.model.records import PackedCheckpoint, PackedNote, PackedWrites, Record
from backedge.model.secrets import Secrets

_COMPARED_NOTES = (Call.__name__, LogLine.__name__)
_DIGITS = bytes(0x78 if chr(byte) in "0123456789abcdefABCDEF" else 0x20 for byte in range(256))
_RUN = re.compile(b"x" * SHORTEST_ID + b"x*")
_LEAD = 4
"""So many bytes before an id may look like its digits: msgpack's length of a text, or an escape in JSON."""
_BLOCKS, _MOST_BLOCKS = (65_536, 2_048), 32_768
_searched: set[int] = set()
"""The digests of the blocks that have been searched, each with its thread. A conversation repeats most at each step."""


class Sightings:
    """Searches one thread's records for the ids that its program has `made`."""

    def __init__(self, thread_id: str, made: IdSet) -> None:
        self._made, self._seed = made, xxhash.xxh3_64_intdigest(thread_id.encode(errors="replace"))
        self._seen: set[str] = set()
        self._unnoted = defaultdict[str, list[str]](list)
        """By checkpoint, those that were first seen there."""

    def notes(self, records: Iterable[Record], secrets: Secrets) -> list[PackedNote]:
        """Returns notes of the ids in these records, and in what it has searched since. A secret is left out."""
        for record in records:
            match record:
                case PackedNote(checkpoint_id, kind, fields, values) if kind in _COMPARED_NOTES:
                    self.search(checkpoint_id, [fields, *values.values()])
                case PackedWrites(checkpoint_id=checkpoint_id, values=writes):
                    self.search(checkpoint_id, (value.data for _, _, value in writes))
                case PackedCheckpoint(id=checkpoint_id, channels=channels):
                    self.search(checkpoint_id, (value.data for value in channels.values()))
        unnoted, self._unnoted = self._unnoted, defaultdict(list)
        hidden = " ".join(text for _, text in secrets.own()).lower() if unnoted else ""
        return [
            PackedNote.of(at, OwnIds(tuple(id_ for id_ in ids if id_ not in hidden))) for at, ids in unnoted.items()
        ]

    def search(self, checkpoint_id: str, values: Iterable[bytes]) -> None:
        # A list's header changes as it grows, and would move all that follows.
        bodies = (memoryview(data)[header_size(data) if len(data) > _BLOCKS[-1] else 0 :] for data in values)
        for block in (block for body in bodies for block in self._new_blocks(body, *_BLOCKS)):
            for run in _RUN.finditer(block.translate(_DIGITS)):
                digits = run.start(), min(run.end() - SHORTEST_ID, run.start() + _LEAD) + 1
                for id_ in (block[at : at + SHORTEST_ID].decode().lower() for at in range(*digits)):
                    if id_ in self._made and id_ not in self._seen:
                        self._seen.add(id_)
                        self._unnoted[checkpoint_id].append(id_)

    def _new_blocks(self, data: memoryview, size: int, *smaller: int) -> Iterator[bytes]:
        """Yields the parts that have not been searched. They overlap, so that no id is cut."""
        for start in range(0, len(data), size):
            block = data[start : start + size + SHORTEST_ID]
            if len(block) <= size or not _is_known(xxhash.xxh3_64_intdigest(block, self._seed)):
                yield from self._new_blocks(block, *smaller) if smaller else [bytes(block)]


def _is_known(block: int) -> bool:
    if block in _searched:
        return True
    if len(_searched) >= _MOST_BLOCKS:
        _searched.clear()
    _searched.add(block)
    return False
