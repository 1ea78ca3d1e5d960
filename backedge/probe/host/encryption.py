"""Keeps what a program encrypts from being written in clear."""

from collections.abc import Iterable
from dataclasses import replace

from langgraph.checkpoint.serde.base import SerializerProtocol

from backedge.model import Edited, Ending, Failure, Launch, Note, TaskRun
from backedge.model.notes import Instance
from backedge.model.wording import UNKEPT_ERROR
from backedge.store.notebook import Notebook
from backedge.store.saver import StoreSaver
from backedge.store.sqlite_file import SqliteFile

IS_ENCRYPTED = "type LIKE '%+%'"
"""A condition on a saver's rows. LangGraph adds the cipher's name to the encoding, as in `msgpack+aes`."""
NEEDS_CIPHER = (
    "holds encrypted checkpoints, and this graph has no checkpointer that encrypts. Nothing was written. "
    "Name a graph that is compiled with the application's checkpointer, and so with its EncryptedSerializer."
)


def encrypts(serde: SerializerProtocol | None) -> bool:
    return serde is not None and "+" in serde.dumps_typed({})[0]


class CipherSaver(StoreSaver):
    """Writes encrypted threads to a file of Backedge's, as standard rows: ciphertexts have nothing to share."""

    def __init__(self, file: SqliteFile, serde: SerializerProtocol | None) -> None:
        super().__init__(file, serde)
        self._shares = False


class DiscreetNotebook(Notebook):
    """The notebook of encrypted threads. It keeps their code and timings, and no prompt, log line or error text."""

    def add(self, thread_id: str, notes: Iterable[tuple[str, Note]]) -> None:
        super().add(thread_id, [(id_, kept) for id_, note in notes if (kept := _without_values(note))])


def _without_values(note: Note) -> Note | None:
    if isinstance(note, Ending | TaskRun):
        return replace(note, failure=note.failure and Failure(UNKEPT_ERROR, node=note.failure.node))
    if isinstance(note, Launch):
        return replace(note, keeps_answers=False)
    return note if isinstance(note, Instance | Edited) else None
