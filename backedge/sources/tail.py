"""Indexes a thread for a reader that shows only its newest steps."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from backedge.model import Entry
from backedge.model.conventions import NO_WRITES, is_node_task, is_state
from backedge.sources.base import Source
from backedge.sources.checkpoints import left_out
from backedge.sources.database import DatabaseSource
from backedge.sources.sqlite import SqliteTables
from backedge.sources.tables import CheckpointRow

_LOOP = {"source": "loop"}


def index_for_last(source: Source, thread_id: str, count: int) -> Sequence[Entry]:
    """As `Source.index`, but an entry well before the last `count` may have its kind and step inferred.

    In LangGraph's SQLite tables the metadata lies behind the state, so reading it in every row reads the whole file.
    The older entries serve only to find the graph's edges, and their writes nearly always tell what is needed for that.
    """
    if not (isinstance(source, DatabaseSource) and isinstance(source.tables, SqliteTables)):
        return source.index(thread_id)
    tail = _Tail(source.tables, thread_id)
    # A step is explained from its parent, whose edges are worked out from the grandparent.
    compared = tail.with_parents(list(tail.rows)[-count:])
    for id_ in sorted(tail.with_parents(compared)):
        tail.metadata(id_)
    if any(left_out(row.metadata) for row in tail.rows.values() if row.metadata):
        tail.read_back_to_snapshots(min(compared))
    return source.entries(thread_id, [tail.completed(row) for row in tail.rows.values()], tail.writes)


class _Tail:
    """A thread's rows, oldest first. A large one has no metadata until that is asked for."""

    def __init__(self, tables: SqliteTables, thread_id: str) -> None:
        self._tables, self._thread_id = tables, thread_id
        self.rows = {row.id: row for row in tables.checkpoints(thread_id, "", large=False)}
        self.writes = writes = tables.write_outlines(thread_id, "")
        self._asked: set[str] = set()
        """If one of these rows still has no metadata, it is damaged, and none may be inferred for it."""
        self._channels = {write.channel for write in writes}
        routes = {channel for channel in self._channels if not is_state(channel) and channel != NO_WRITES}
        self._routed = {write.checkpoint_id for write in writes if write.channel in routes}
        children = Counter(row.parent_id for row in self.rows.values())
        self._edited_or_forked = {write.checkpoint_id for write in writes if not is_node_task(write.task_path)}
        self._edited_or_forked.update(id_ for id_ in self.rows if children[id_] > 1)
        self._stepped = ({write.checkpoint_id for write in writes} & self.rows.keys()) - self._edited_or_forked
        """The checkpoints from which nodes ran, and from which nothing else followed."""

    def with_parents(self, ids: Collection[str]) -> set[str]:
        return {*ids, *(parent_id for id_ in ids if (parent_id := self.rows[id_].parent_id) in self.rows)}

    def metadata(self, checkpoint_id: str) -> dict[str, Any]:
        if not (row := self.rows[checkpoint_id]).metadata:
            self._asked.add(checkpoint_id)
            metadata = self._tables.metadata(self._thread_id, row.ns, row.id)
            row = self.rows[checkpoint_id] = row._replace(metadata=metadata)
        return row.metadata

    def read_back_to_snapshots(self, first_id: str) -> None:
        """Reads the metadata back to each delta channel's snapshot before `first_id`. Nothing else says where one is.

        As in `history.deltas`, the snapshot of an edit or a fork does not count.
        """
        sought: set[tuple[str, str]] = set()
        for ns, id_, parent_id, *_ in reversed(list(self.rows.values())):
            if id_ < first_id and not sought:
                return
            metadata = self.metadata(id_)
            if id_ >= first_id:
                sought |= {(ns, name) for name in left_out(metadata) if name in self._channels}
            if parent_id in self._stepped and metadata.get("source") == "loop":
                sought -= {(ns, name) for name in left_out(self.metadata(parent_id)) if name not in left_out(metadata)}

    def completed(self, row: CheckpointRow) -> CheckpointRow:
        """Gives a row its metadata, unless the writes tell what produced it."""
        if row.metadata or row.id in self._asked:
            return row
        if row.parent_id in self._stepped:
            return CheckpointRow(row.ns, row.id, row.parent_id, _LOOP)
        parent = self.rows.get(row.parent_id or "")
        # A parent that had nodes to run and ran none was edited or forked.
        if parent is None or parent.id in self._edited_or_forked or parent.parent_id in self._routed:
            return row._replace(metadata=self.metadata(row.id))
        return row
