"""Copies another program's thread into Backedge's store, where a fork cannot disturb that program."""

import os
import uuid
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, cast

from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointMetadata, CheckpointTuple

from backedge.errors import BackedgeError
from backedge.model import masks
from backedge.model.conventions import COPY_OF, OWN_METADATA
from backedge.model.notes import new_id
from backedge.probe.host.storage import Storage
from backedge.store.saver import config_of, key_of


def copy_thread(original: Storage, store: Storage, thread_id: str) -> str:
    """Returns the id of the copy, which has every branch, subgraph and note. A failure leaves nothing of it."""
    copy_id = _id_for_copy(thread_id)
    writer = store.thread_writer(copy_id)
    with original.explained():
        places, task_paths = original.database.checkpoint_ids(thread_id), original.database.task_paths(thread_id)
    with ExitStack() as on_failure:
        on_failure.callback(store.saver.delete_thread, copy_id)
        writer.add_notes(original.notebook.launches(thread_id).items())
        for ns, checkpoint_id in places:
            with original.explained():
                saved = original.saver.get_tuple(config_of(thread_id, ns, checkpoint_id))
            if saved is None:
                raise BackedgeError(f"Another process deleted part of thread {thread_id!r} while it was copied.")
            notes = original.notebook.notes(thread_id, checkpoint_id)
            with store.notebook.file.transaction():  # One for each checkpoint, so that other runs can write meanwhile.
                _put(store.saver, copy_id, saved, task_paths)
                writer.add_notes([(checkpoint_id, note) for note in notes])
        on_failure.pop_all()
    return copy_id


def _put(saver: BaseCheckpointSaver[Any], copy_id: str, saved: CheckpointTuple, task_paths: Mapping[str, str]) -> None:
    masks.refuse_masked_thread(saved.metadata)
    thread_id, ns, _ = key_of(saved.config)
    # The rest of the metadata is the program's config, which may hold keys.
    own = {key: value for key, value in saved.metadata.items() if key in OWN_METADATA}
    parent = config_of(copy_id, ns, key_of(saved.parent_config)[2] if saved.parent_config else None)
    stored = saver.put(parent, saved.checkpoint, cast(CheckpointMetadata, own | {COPY_OF: thread_id}), {})
    batches: defaultdict[tuple[str, bool], list[tuple[str, Any]]] = defaultdict(list)
    for task_id, channel, value in saved.pending_writes or ():
        batches[task_id, channel in WRITES_IDX_MAP].append((channel, value))
    for (task_id, _is_status), writes in batches.items():
        saver.put_writes(stored, writes, task_id, task_paths.get(task_id, ""))


def _id_for_copy(thread_id: str) -> str:
    """A copy is named after its original, unless that has a UUID, which the graph may insist on."""
    try:
        uuid.UUID(thread_id)
    except ValueError:
        return f"{thread_id}-copy-{os.urandom(4).hex()}"
    return new_id()
