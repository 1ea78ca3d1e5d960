"""All the rows of one thread, fetched at once for a reader who goes through it once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from backedge.model.codec import decode_metadata
from backedge.model.conventions import ERROR, SENDS
from backedge.sources.tables import CheckpointRow, RawWrite, WriteOutline

WHOLE_BYTES = 32 * 2**20
"""A larger thread is read one checkpoint at a time."""
_HEAD_BYTES = 320


class FetchedThread:
    def __init__(self, checkpoints: Iterable[Sequence[Any]], writes: Iterable[Sequence[Any]]) -> None:
        """Each row starts with its namespace and its checkpoint's id.

        A checkpoint's goes on with its parent's id, metadata, encoding and bytes, and a write's as a `RawWrite`.
        """
        ordered = sorted(checkpoints, key=itemgetter(1))
        self._rows = [CheckpointRow(ns, id_, parent, decode_metadata(data)) for ns, id_, parent, data, *_ in ordered]
        self._stored = {(ns, id_): [(encoding, data)] for ns, id_, _, _, encoding, data in ordered}
        self._writes: defaultdict[tuple[str, str], list[RawWrite]] = defaultdict(list)
        for ns, id_, *write in writes:
            self._writes[ns, id_].append(RawWrite(*write))

    def checkpoints(self, since: str) -> list[CheckpointRow]:
        return [row for row in self._rows if row.id >= since]

    def write_outlines(self, since: str) -> list[WriteOutline]:
        return [
            WriteOutline(
                row.id, task, path, channel, (data or b"")[:_HEAD_BYTES] if channel in (SENDS, ERROR) else None
            )
            for row in self.checkpoints(since)
            for task, path, _, channel, _, data in self.writes(row.ns, row.id)
        ]

    def stored(self, ns: str, checkpoint_id: str) -> list[tuple[str, bytes]]:
        """Returns a checkpoint's encoding and bytes, as the one row of a query or as none."""
        return self._stored.get((ns, checkpoint_id), [])

    def writes(self, ns: str, checkpoint_id: str) -> list[RawWrite]:
        return self._writes.get((ns, checkpoint_id), [])
