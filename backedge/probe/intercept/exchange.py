"""One call on its way: it asks whether a recording has its answer, and keeps whatever answer it gets."""

from __future__ import annotations

import asyncio
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from langgraph.errors import GraphBubbleUp

from backedge.model import Answer, Call, secrets
from backedge.model.notes import new_id
from backedge.model.protocol import Listener
from backedge.model.replay import Asked, Blocked, Verdict
from backedge.probe.gate import RunStopped
from backedge.probe.intercept.errors import freeze_error, is_faithful, thaw_error
from backedge.probe.scopes import Scope, going_out, inside, place_of
from backedge.store.note_codec import NotePacker

if TYPE_CHECKING:
    from backedge.probe.recording import Recording

_T = TypeVar("_T")
_SLACK_SECONDS = 1.0


class NotRecorded(RunStopped):
    """Ends a replay at a call that has no answer. It is no `Exception`, so no retry or fallback catches it."""


def end_quietly_at_a_miss() -> None:
    """Backedge says what differs. A traceback would only make that look like a crash of the program's."""
    report = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if not isinstance(error, NotRecorded):
            report(kind, error, traceback)

    sys.excepthook = hook


class Asker:
    """Puts one process's questions to Backedge. Any thread may call it."""

    def __init__(self, emit: Listener) -> None:
        self.emit = emit
        self._tickets = itertools.count()
        self._waiting: dict[int, Future[Verdict]] = {}
        self._packer = NotePacker()
        self._is_open = True

    def ask(self, run: Recording, checkpoint_id: str, call: Call, *, streams: bool) -> Future[Verdict]:
        ticket = next(self._tickets)
        future = self._waiting[ticket] = Future()
        self.emit(Asked(ticket, run.id, run.journal.thread_id, checkpoint_id, self._packer.pack(call), streams))
        if not self._is_open:
            self.close()
        return future

    def settle(self, verdict: Verdict) -> None:
        if (future := self._waiting.pop(verdict.ticket, None)) and future.set_running_or_notify_cancel():
            future.set_result(verdict)

    def close(self) -> None:
        self._is_open = False
        for ticket in list(self._waiting):
            self.settle(Verdict(ticket, "", refusal="Backedge has gone, and with it the recording."))


class Exchange:
    """A call that has started and not ended."""

    def __init__(self, scope: Scope, call: Call) -> None:
        self.scope, self.call, self.run = scope, call, scope.task.run
        self.finish: Callable[[], dict[str, Any]] = dict
        """Gives the fields of its note that are known only at its end."""
        self.records_inner_calls = call.kind == "tool"
        self.unread: dict[str, str] = {}
        """Parts of its basis that count only if the recorded call read them."""
        self.is_streaming = False
        """The program has its stream, and need not read it to the end."""
        self._chunks: list[Any] = []

    @property
    def is_claimed(self) -> bool:
        return bool(self.call.path)

    def claim(self, **request: Any) -> None:
        """Makes it part of the recording. Whatever it calls of its own kind on the way is not claimed again."""
        self.update(path=self.scope.task.path, **place_of(self.scope)._asdict(), **request)
        for outer in self.scope.enclosing():
            if outer.call.kind == "model":
                outer.must_run("it makes calls of its own")

    def update(self, **fields: Any) -> None:
        self.call = replace(self.call, **fields)

    def must_run(self, reason: str) -> None:
        self.update(must_run=self.call.must_run or reason)

    def ended(self, **results: Any) -> Call:
        """Returns its note."""
        answer = self.call.answer or (Answer(None, tuple(self._chunks), complete=False) if self.is_claimed else None)
        results = {"seconds": time.time() - self.call.started_at, "answer": answer, **self.finish(), **results}
        return replace(self.call, **results)

    def recorded(self, *, streams: bool = False) -> Answer | None:
        """Returns None where the call is to be made."""
        return self._apply(self._ask(streams).result()) if self.run.asking else None

    async def arecorded(self, *, streams: bool = False) -> Answer | None:
        return self._apply(await asyncio.wrap_future(self._ask(streams))) if self.run.asking else None

    def built(self, build: Callable[..., _T], *data: Any) -> _T:
        """Builds part of a recorded answer."""
        try:
            return build(*data)
        except Exception as error:
            self.block(f"The recorded answer of {self.call.name} cannot be used: {type(error).__name__}: {error}")

    def conclude(self, answer: Answer) -> None:
        """Ends a recorded answer as the call ended, if that was badly."""
        if answer.error:
            raise self.built(thaw_error, answer.error)
        if not answer.complete:
            self.block(f"The recorded run left {self.call.name} before its answer was whole, and this one reads on.")

    async def aconclude(self, answer: Answer) -> None:
        if not answer.complete:  # Whatever cancelled the recorded call, such as a time limit, may do so again.
            await asyncio.sleep(self.call.recorded_seconds + _SLACK_SECONDS)
        self.conclude(answer)

    @contextmanager
    def making(self) -> Iterator[None]:
        """Surrounds the real call, or one read of its stream, and keeps its error."""
        try:
            with inside(self.scope, self.call.id) if self.records_inner_calls else going_out():
                yield
        except GraphBubbleUp:
            self.must_run("it left its node by an interrupt or a command")
            raise
        except Exception as error:
            self.run.guarded(self._keep_error, error)
            raise

    def keep_chunk(self, freeze: Callable[[Any], Any], chunk: Any) -> None:
        self.run.guarded(lambda: self._chunks.append(freeze(chunk)))

    def keep(self, freeze: Callable[[Any], Any] = lambda _: None, result: Any = None) -> None:
        """Call this before the program gets the result, which it may change."""
        self.run.guarded(lambda: self.update(answer=Answer(freeze(result), tuple(self._chunks))))

    def block(self, message: str) -> NoReturn:
        message, task = secrets.mask_text(message), self.scope.task
        if self.run.asking:
            self.run.asker.emit(Blocked(message, self.run.journal.thread_id, task.checkpoint_id, task.path))
        self._stop(message)

    def _stop(self, message: str) -> NoReturn:
        self.run.gate.stop()  # Should the program catch even this, its run still ends with the step.
        raise NotRecorded(message)

    def _keep_error(self, error: Exception) -> None:
        self.update(answer=Answer(None, tuple(self._chunks), frozen := freeze_error(error)))
        if self.call.kind == "tool" and not is_faithful(frozen, error):
            self.must_run(f"it raised a {type(error).__name__}, which is not built from a recording")

    def _ask(self, streams: bool) -> Future[Verdict]:
        self.run.guarded(self.run.journal.flush)  # Backedge may read the thread's input, to choose its recording.
        call = replace(self.call, basis=self.call.basis | self.unread)
        return self.run.asker.ask(self.run, self.scope.task.checkpoint_id, call, streams=streams)

    def _apply(self, verdict: Verdict) -> Answer | None:
        if verdict.refusal:
            self._stop(verdict.refusal)
        self.update(
            answer=verdict.answer, reuse=verdict.reuse, recorded_seconds=verdict.seconds, why_made=verdict.why_made
        )
        if verdict.answer:
            self.update(basis=verdict.basis)
        self._note_again(verdict.inner)
        return verdict.answer

    def _note_again(self, inner: tuple[Call, ...]) -> None:
        outer, ids = self.call, {each.id: new_id() for each in inner}
        for each in inner:
            within = (*outer.within, outer.id, *(ids[id_] for id_ in each.within if id_ in ids))
            place = {"task_id": outer.task_id, "position": outer.position, "within": within, "parent_id": within[-1]}
            copy = replace(each, id=ids[each.id], started_at=time.time(), seconds=0.0, why_made="", **place)  # type: ignore[arg-type]
            self.scope.task.note(
                replace(copy, reuse=outer.reuse, recorded_seconds=each.recorded_seconds or each.seconds)
            )
