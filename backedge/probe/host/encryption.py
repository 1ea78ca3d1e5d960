"""Keeps what a program encrypts from being written in clear."""

from collections.abc import Iterable

from langgraph.checkpoint.serde.base import SerializerProtocol

from backedge.model import Edited, Ending, Failure, Launch, TaskRun
from backedge.model.msgpack import unpack_inert
from backedge.model.notes import Instance
from backedge.model.packing import pack
from backedge.model.records import PackedNote, Record
from backedge.model.wording import UNKEPT_ERROR
from backedge.store.contents import ContentWriter
from backedge.store.saver import StoreSaver
from backedge.store.sqlite_file import SqliteFile
from backedge.store.writer import ThreadWriter

IS_ENCRYPTED = "type LIKE '%+%'"
"""A condition on a saver's rows. LangGraph adds the cipher's name to the encoding, as in `msgpack+aes`."""
_KEPT = {kind.__name__ for kind in (Launch, Instance, Edited, TaskRun, Ending)}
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
        self.shares = False


class DiscreetWriter(ThreadWriter):
    """Writes an encrypted thread. It keeps the code and the timings, and no prompt, log line or error text."""

    def write(self, contents: ContentWriter, records: Iterable[Record]) -> None:
        kept = (_without_values(each) if isinstance(each, PackedNote) else each for each in records)
        super().write(contents, filter(None, kept))


def _without_values(note: PackedNote) -> PackedNote | None:
    if note.kind not in _KEPT:
        return None
    fields = unpack_inert(note.fields)
    if failure := fields.get("failure"):
        fields["failure"] = Failure(UNKEPT_ERROR, node=failure["node"])
    if note.kind == Launch.__name__:
        fields["keeps_answers"] = False
    return note._replace(fields=pack(fields))
