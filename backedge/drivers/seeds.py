"""Notes what a command found in the program's own checkpointer, so that a replay can do without that."""

from collections.abc import Iterator, Sequence

from backedge.model.notes import Seed
from backedge.model.packing import spliced
from backedge.model.records import PackedCheckpoint, PackedNote, PackedWrites, Record


def seed_notes(records: Sequence[Record], made: set[str], command_started_at: float) -> Iterator[PackedNote]:
    """Yields a note for each checkpoint that was loaded. `made` keeps the ids of those that the run made itself."""
    pending = [each for each in records if isinstance(each, PackedWrites) and each.is_loaded]
    for found in (each for each in records if isinstance(each, PackedCheckpoint)):
        if found.is_loaded and found.id not in made:
            tasks = (each for each in pending if each.checkpoint_id == found.id)
            writes = tuple((task.task_id, channel, value) for task in tasks for _, channel, value in task.values)
            checkpoint = spliced(found.main.encoding, found.main.data) | {"channel_values": dict(found.channels)}
            seed = Seed(command_started_at, found.ns, found.parent_id, checkpoint, dict(found.metadata), writes)
            yield PackedNote.of(found.id, seed)
        made.add(found.id)
