"""A call that has started and not ended, while the fields of its note are gathered."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from backedge.model import Answer, Call
from backedge.model.notes import CallKind
from backedge.model.packing import pack
from backedge.model.records import PackedNote
from backedge.model.verdicts import CAN_BE_OVERRULED
from backedge.probe.background import now


class OpenCall:
    def __init__(
        self, key: object, kind: CallKind, name: str, fields: dict[str, Any], values: dict[str, bytes]
    ) -> None:
        """`key` is LangChain's id for its run. `fields` are those of `Call`, and `values` those that are packed."""
        self.key, self.id, self.kind, self.name, self.started_at = key, str(key), kind, name, now()
        self.fields: dict[str, Any] = fields | {
            "id": self.id,
            "kind": kind,
            "name": name,
            "started_at": self.started_at,
        }
        self.values = values
        self.is_open = True
        self.is_streaming = False
        """The program has its stream, and need not read it to the end."""
        self.argument_names: tuple[str, ...] = ()
        """For a tool, the arguments that its caller gave. Any other was injected."""
        self.answer: Answer | None = None
        self.chunks: list[Any] = []
        self.questions: list[Any] = []
        """For a tool, what it has given `interrupt()`."""
        self.basis: dict[str, str | Callable[[], str]] = {}
        """As in `Call`. A digest of source files is a function, to be called on the journal's thread."""
        self.finish: Callable[[], None] | None = None
        """Fills in what is known only at its end."""
        self.after_close: dict[object, Callable[[], None]] = {}
        """What waits to see how it ends."""

    @property
    def is_claimed(self) -> bool:
        """Whether it is part of what can be replayed. Whatever it calls of its own kind is not claimed again."""
        return "path" in self.fields

    def must_run(self, reason: str) -> None:
        """Notes why its answer cannot stand in for it. The first reason stays, unless only a later one is final."""
        if self.fields.setdefault("must_run", reason) in CAN_BE_OVERRULED and reason not in CAN_BE_OVERRULED:
            self.fields["must_run"] = reason

    def close(self) -> float:
        """Returns the seconds that it took."""
        self.is_open = False
        seconds = self.fields["seconds"] = now() - self.started_at
        if self.is_claimed and self.answer is None:
            self.answer = Answer(None, tuple(self.chunks), complete=False)
        if self.answer and self.questions:
            self.answer = replace(self.answer, questions=tuple(self.questions))
        if finish := self.finish:
            self.finish = None
            finish()
        for action in [*self.after_close.values()]:
            action()
        self.after_close.clear()
        return seconds

    def note(self, checkpoint_id: str, **more_basis: str) -> PackedNote:
        """Packs it as it stands. It may read source files."""
        basis = {name: each if isinstance(each, str) else each() for name, each in self.basis.items()} | more_basis
        fields = {"seconds": 0.0, **self.fields, **({"basis": basis} if basis else {})}
        values = self.values | {"answer": pack(self.answer)} if self.answer else self.values
        series = f"{self.fields['node']} {self.kind}"
        return PackedNote(checkpoint_id, Call.__name__, pack(fields), values, series)
