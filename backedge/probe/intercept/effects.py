"""Ties the guard against side effects to the tasks of a replayed run."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from typing import Any, NoReturn

from backedge.model.verdicts import Blocked
from backedge.probe.background import running_loop
from backedge.probe.guard.hook import GUARD
from backedge.probe.guard.rules import NOBODY, Actor
from backedge.probe.intercept.exchange import NotRecorded
from backedge.probe.intercept.unanswerable import watch_unanswerable
from backedge.probe.run.recording import Recording
from backedge.probe.run.scopes import current_scope


def guard_tasks(run: Recording) -> None:
    """Call this as each graph or subgraph of a run begins."""
    if not (run.asker and run.asker.asking.is_guarded):
        return
    GUARD.stop_task = _stop_task
    GUARD.guard_connections()
    if not GUARD.board:
        watch_unanswerable(only_in_c=True)
    if GUARD.board and (loop := running_loop()) and not isinstance(loop.get_task_factory(), _PostingFactory):
        loop.set_task_factory(_PostingFactory(loop.get_task_factory()))


def _stop_task(message: str, actor: Actor) -> NoReturn:
    if scope := current_scope():
        run = scope.task.run
        run.tell_secrets()
        run.journal.emit(Blocked(message, None, actor.checkpoint_id, tuple(actor.path), run.id, actor.name))
        run.steering.gate.stop()  # Should the program catch even this, its run still ends with the step.
    raise NotRecorded(message)


class _PostingFactory:
    """Makes an event loop's tasks post whose turn it is, since they all share the loop's thread."""

    def __init__(self, own: Callable[..., Any] | None) -> None:
        self._own = own or (lambda loop, coroutine, **options: asyncio.Task(coroutine, loop=loop, **options))

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any) -> Any:
        return self._own(loop, _Posting(coroutine) if asyncio.iscoroutine(coroutine) else coroutine, **options)


class _Posting(Coroutine[Any, Any, Any]):
    """Stands in for a coroutine, and posts for it from each resumption until it waits again."""

    def __init__(self, coroutine: Any) -> None:
        self._coroutine = coroutine

    def __getattr__(self, name: str) -> Any:
        return getattr(self._coroutine, name)

    def __await__(self) -> Generator[Any, None, Any]:
        return self._coroutine.__await__()  # type: ignore[no-any-return]

    def send(self, value: Any) -> Any:
        return self._step(self._coroutine.send, value)

    def throw(self, *error: Any) -> Any:
        return self._step(self._coroutine.throw, *error)

    def close(self) -> None:
        self._coroutine.close()

    def _step(self, resume: Callable[..., Any], *given: Any) -> Any:
        GUARD.post()
        try:
            return resume(*given)
        finally:
            GUARD.post(NOBODY)
