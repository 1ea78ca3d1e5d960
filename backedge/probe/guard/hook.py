"""The guard of one process.

In a sandbox it stops nothing, and only tells the sandbox whom each thread is working for. Elsewhere it stops what
Python's audit events show.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from backedge.base.paths import HOME_VARIABLE
from backedge.probe.guard import events
from backedge.probe.guard.board import LIBRARY_THREADS, Board, Post
from backedge.probe.guard.rules import NOBODY, Actor, Effect, Rules, stop_message

_DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "tty", "pts", "ptmx"))


class _ThreadState(threading.local):
    is_judging = False
    post = Post()


class Guard:
    """A process has one, and any thread may call it."""

    def __init__(self) -> None:
        self.rules = Rules()
        self.board: Board | None = None
        self.find_actor: Callable[[], Actor] = lambda: NOBODY
        """Returns whom the caller is working for. The rest of the probe sets it, once that is loaded."""
        self.stop_task: Callable[[str, Actor], NoReturn] | None = None
        """Reports an effect of the caller's task, and ends its run."""
        self._readers: events.Readers = {}
        self._report: Callable[[str], None] | None = None
        self._writable: tuple[str, ...] = ()
        self._is_listening = False
        self._thread = _ThreadState()
        self._connecting: dict[int, Actor] = {}
        """The work in progress that may use the network."""
        self._interrupted: dict[int, Actor] = {}
        """By work in progress, whom its thread was working for before."""
        self._forked_by = NOBODY

    def guard_process(self, report: Callable[[str], None]) -> None:
        """Applies the environment's rules for good. `report` is told of a connection from outside any node."""
        rules = Rules.from_environment()
        if not rules.board:
            self._report = report
            return self._apply(rules)
        self.rules, self.board = rules, Board(rules.board)
        self._listen(events.NETWORK | events.PROCESSES)
        threading.setprofile(self._post_new_thread)
        os.register_at_fork(after_in_child=self._post_new_process)
        return self.post()

    @contextmanager
    def guarding_tasks(self, rules: Rules) -> Iterator[None]:
        """Applies rules to the tasks of the replays that this process makes meanwhile, and to none of its own code."""
        before = self.rules, self._readers, self._writable
        self._apply(rules)
        try:
            yield
        finally:
            self.rules, self._readers, self._writable = before

    def guard_connections(self) -> None:
        """Keeps tasks off the network in a process that has no rules."""
        self._listen(self._readers or events.NETWORK)

    def post(self, actor: Actor | None = None, effect: Effect | None = None) -> None:
        """Tells the sandbox, if there is one, whom this thread is working for now."""
        if self.board:
            actor = actor or self.find_actor()
            post = Post(self._forked_by if actor == NOBODY else actor, effect)
            self._thread.post = post
            self.board.write(threading.get_native_id(), post)

    def enter(self, work: object, actor: Actor | None = None) -> None:
        """Posts the start of some work. If that may connect, so may the threads of C libraries until it ends."""
        if self.board:
            self._interrupted[id(work)] = self._thread.post.actor
            self.post(actor)
            if (actor := self._thread.post.actor).may_connect:
                self._connecting[id(work)] = actor
                self.board.write(LIBRARY_THREADS, Post(actor))

    def leave(self, work: object) -> None:
        """Posts the end of some work. The context would not do for that: a tool's lasts a little longer."""
        if self.board:
            self.post(self._interrupted.pop(id(work), NOBODY))
            if self._connecting.pop(id(work), None):
                others = list(self._connecting.values())
                self.board.write(LIBRARY_THREADS, Post(others[-1]) if others else None)

    def _post_new_thread(self, *_: object) -> None:
        """Runs as a profiler, which is Python's one hook at the start of a thread."""
        sys.setprofile(None)
        self.post()

    def _post_new_process(self) -> None:
        self._forked_by, self._connecting = self._thread.post.actor, {}
        self.post(*self._thread.post)

    def _apply(self, rules: Rules) -> None:
        import tempfile

        own = (os.path.realpath(each) for each in (tempfile.gettempdir(), os.environ.get(HOME_VARIABLE)) if each)
        self.rules, self._writable = rules, tuple(each.rstrip("/") + "/" for each in (*rules.paths, *own, *_DEVICES))
        events.audit_multiprocessing()
        self._listen(events.NETWORK | events.PROCESSES | events.WRITES)

    def _listen(self, readers: events.Readers) -> None:
        self._readers = readers
        if not self._is_listening:
            self._is_listening = True
            sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in self._readers or self._thread.is_judging:
            return
        self._thread.is_judging = True
        try:
            actor = self.find_actor()
            if self.board:
                seen = next(self._readers[event](*arguments), None)
                self.post(actor, seen and events.placed(seen))
            elif not actor.is_going_out and (actor.run_id or (self._report and event in events.NETWORK)):
                for effect in self._readers[event](*arguments):
                    self._judge(effect, actor)
        finally:
            self._thread.is_judging = False

    def _judge(self, effect: Effect, actor: Actor) -> None:
        if self._allows(effect, actor):
            return
        message = stop_message(events.placed(effect), actor)
        if actor.run_id and self.stop_task:
            self.stop_task(message, actor)
        if self._report:
            self._report(message)
        raise ConnectionRefusedError(f"This is a replay. {message}")

    def _allows(self, effect: Effect, actor: Actor) -> bool:
        if effect.kind == "write":
            return (effect.target + "/").startswith(self._writable)
        if actor.is_rerun or effect.port in self.rules.ports:
            return True
        if effect.kind == "connection" and not effect.port:
            # Outside nodes, a command's own processes talk to each other and to Backedge through Unix sockets.
            return not actor.run_id or effect.target in self.rules.paths
        return effect.kind == "lookup" and not effect.port and bool(self.rules.ports)


GUARD = Guard()
