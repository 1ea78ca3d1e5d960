"""One call on its way: it asks whether a recording has its answer, and keeps whatever answer it gets."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from types import TracebackType
from typing import Any, NoReturn, TypeVar

from langgraph.errors import GraphBubbleUp, GraphInterrupt

from backedge.model import Answer, Call
from backedge.model.msgpack import repack, unpack_inert
from backedge.model.notes import CallKind, new_id
from backedge.model.verdicts import Asked, Blocked, Verdict
from backedge.probe.background import now, wait_for
from backedge.probe.intercept.errors import freeze_error, is_faithful, thaw_error
from backedge.probe.run.asker import Asker
from backedge.probe.run.gate import RunStopped
from backedge.probe.run.scopes import Scope, current_scope, going_out, handler_among, inside, place_of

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


def claim(run_manager: Any, kind: CallKind) -> "Exchange | None":
    """Claims the call that the caller does the work of, unless an outer method has.

    An async tool runs as a task of its own, with no run manager in sight. But it has its call's scope.
    """
    handler = handler_among(getattr(run_manager, "handlers", ()))
    scope = handler.scopes.get(run_manager.run_id) if handler else current_scope()
    call = scope.call if scope else None
    if not (scope and call and call.kind == kind and call.is_open) or call.is_claimed:
        return None
    return Exchange(scope) if handler is None or call.key == run_manager.run_id else None


class Exchange:
    """A call that is part of what can be replayed."""

    def __init__(self, scope: Scope) -> None:
        """`scope` is the one inside the call."""
        assert scope.call
        self.call, self.task, self.run, self._scope = scope.call, scope.task, scope.task.run, scope
        self.records_inner_calls = self.call.kind == "tool"
        self._is_guarded = False
        self.unread: dict[str, str] = {}
        """Parts of its basis that count only if the recorded call read them."""
        position, lane, (*within, _) = place_of(scope)
        self.call.fields.update(path=self.task.path, position=position, lane=lane, within=[each.id for each in within])
        for outer in within:
            if outer.kind == "model" and outer.is_open:
                outer.must_run("it makes calls of its own")

    def recorded(self, *, streams: bool = False) -> Answer | None:
        """Returns None where the call is to be made."""
        if self.run.asker is None:
            return None
        wait_for(verdict := self._ask(self.run.asker, streams))
        return self._apply(verdict.result())

    async def arecorded(self, *, streams: bool = False) -> Answer | None:
        return self._apply(await asyncio.wrap_future(self._ask(self.run.asker, streams))) if self.run.asker else None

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
            message = f"The recorded run left {self.call.name} before its answer was whole, and this one reads on."
            self.block(message, differs=True)

    async def aconclude(self, answer: Answer) -> None:
        if not answer.complete:  # Whatever cancelled the recorded call, such as a time limit, may do so again.
            await asyncio.sleep(self.call.fields["recorded_seconds"] + _SLACK_SECONDS)
        self.conclude(answer)

    @contextmanager
    def making(self) -> Iterator[None]:
        """Surrounds the real call, or one read of its stream, and keeps its error."""
        try:
            with inside(self._scope) if self.records_inner_calls else going_out(is_guarded=self._is_guarded):
                yield
        except GraphBubbleUp as error:
            if not (isinstance(error, GraphInterrupt) and self.call.questions):
                self.call.must_run("it left its node by an interrupt or a command")
            raise
        except Exception as error:
            self.run.guarded(self._keep_error, error)
            raise

    def keep_chunk(self, freeze: Callable[[Any], Any], chunk: Any) -> None:
        self.run.guarded(lambda: self.call.chunks.append(freeze(chunk)))

    def keep(self, freeze: Callable[[Any], Any] = lambda _: None, result: Any = None) -> None:
        """Call this before the program gets the result, which it may change."""
        if self.call.is_open:
            self.call.answer = self.run.guarded(lambda: Answer(freeze(result), tuple(self.call.chunks)))

    def block(self, message: str, *, differs: bool = False) -> NoReturn:
        task = self.task
        if self.run.asker:
            self.run.journal.emit(
                Blocked(message, None, task.checkpoint_id, task.path, self.run.id, self.call.name, differs)
            )
        self._stop(message)

    def _stop(self, message: str) -> NoReturn:
        self.run.steering.gate.stop()  # Should the program catch even this, its run still ends with the step.
        raise NotRecorded(message)

    def _keep_error(self, error: Exception) -> None:
        self.call.answer = Answer(None, tuple(self.call.chunks), frozen := freeze_error(error))
        if self.call.kind == "tool" and not is_faithful(frozen, error):
            self.call.must_run(f"the {type(error).__name__} that it raised cannot be built from a recording")

    def _ask(self, asker: Asker, streams: bool) -> Future[Verdict]:
        (ticket, verdict), checkpoint_id = asker.expect(), self.task.checkpoint_id

        def question() -> Asked:
            note = self.call.note(checkpoint_id, **self.unread)
            values = {name: unpack_inert(data) for name, data in note.values.items() if name != "prompt"}
            call, prompt = repack(unpack_inert(note.fields) | values), note.values["prompt"]
            return Asked(ticket, self.run.id, checkpoint_id, call, streams, prompt=prompt, series=note.series)

        self.run.tell_secrets()
        self.run.tell_ids()
        self.run.journal.emit(question)
        return verdict

    def _apply(self, verdict: Verdict) -> Answer | None:
        if verdict.refusal:
            self._stop(verdict.refusal)
        self._is_guarded = verdict.is_guarded
        self.call.answer = verdict.answer
        self.call.fields.update(reuse=verdict.reuse, recorded_seconds=verdict.seconds, why_made=verdict.why_made)
        if verdict.answer:
            self.call.basis, self.call.fields["changes"] = {**verdict.basis}, verdict.changes
        self._note_again(verdict.inner)
        return verdict.answer

    def _note_again(self, inner: tuple[Call, ...]) -> None:
        outer, ids = self.call.fields, {each.id: new_id() for each in inner}
        for each in inner:
            within = (*outer["within"], self.call.id, *(ids[id_] for id_ in each.replay.within if id_ in ids))
            copy = replace(
                each, id=ids[each.id], task_id=self.task.id, parent_id=within[-1], started_at=now(), seconds=0.0
            )
            reused = {"reuse": outer["reuse"], "recorded_seconds": each.replay.recorded_seconds or each.seconds}
            self.task.note(copy.with_replay(position=outer["position"], within=within, why_made="", **reused))
