"""Indexes a thread for a reader that shows only its newest steps."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from backedge.model import Entry, Unknown
from backedge.model.conventions import NO_WRITES, is_state
from backedge.sources import checkpoints
from backedge.sources.base import Source
from backedge.sources.naming import is_node_task
from backedge.sources.sqlite import SqliteTables

_CONTEXT = 2
"""A step is explained from its parent, whose edges are worked out from the grandparent."""


def index_for_last(source: Source, thread_id: str, count: int) -> Sequence[Entry]:
    """As `Source.index`, but an entry well before the last `count` may have its kind and step inferred.

    In LangGraph's SQLite tables the metadata lies behind the state, so reading it in every row reads the whole file.
    The older entries serve only to find the graph's edges, and their writes nearly always tell what is needed for that.
    """
    tables = getattr(source, "tables", None)
    if not isinstance(tables, SqliteTables):
        return source.index(thread_id)
    rows = {row.id: row for row in tables.checkpoints(thread_id, "", large=False)}
    writes = tables.write_outlines(thread_id, "")
    shown = set(list(rows)[-count:])
    for _ in range(_CONTEXT):
        shown |= {parent_id for id_ in shown if (parent_id := rows[id_].parent_id) in rows}
    children = Counter(row.parent_id for row in rows.values())
    written = {write.checkpoint_id for write in writes}
    edited = {write.checkpoint_id for write in writes if not is_node_task(write.task_path)}
    routed = {write.checkpoint_id for write in writes if not is_state(write.channel) and write.channel != NO_WRITES}
    for id_, row in rows.items():
        parent = rows.get(row.parent_id or "")
        if row.metadata:
            continue
        if id_ in shown or parent is None or parent.id in edited or children[parent.id] > 1:
            rows[id_] = row._replace(metadata=tables.metadata(thread_id, row.ns, id_))
        elif parent.id in written:
            rows[id_] = row._replace(metadata={"source": "loop"})
        elif parent.parent_id in routed:  # Its parent had nodes to run and ran none, so it is an edit or a fork.
            rows[id_] = row._replace(metadata=tables.metadata(thread_id, row.ns, id_))
    entries = checkpoints.entries(list(rows.values()), writes, partial(_readable, tables, thread_id))
    # Only the metadata says where the snapshots of a delta channel are.
    return source.index(thread_id) if any(entry.deltas for entry in entries) else entries


def _readable(tables: SqliteTables, thread_id: str, ns: str, checkpoint_id: str) -> checkpoints.Decoded | None:
    decoded = checkpoints.checked(tables.checkpoint(thread_id, ns, checkpoint_id))
    return None if isinstance(decoded, Unknown) else decoded
