"""`backedge.replay`, and what the `replay` command shares with it. docs/replay.md says what is promised."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Literal

from backedge.base.paths import scratch_home
from backedge.debugger.batch import Batch
from backedge.debugger.debugger import Debugger
from backedge.debugger.replay import replay_thread
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import ThreadQuery
from backedge.replays.commands import oldest_first
from backedge.replays.keys import placeholders, variables_for
from backedge.replays.recorded import calls_in, check_recorded
from backedge.replays.results import Replayed
from backedge.replays.tape import Policy
from backedge.session import Session, inline_session, run_session
from backedge.sources.address import open_database
from backedge.sources.base import all_threads


class Diverged(AssertionError):  # noqa: N818
    """A replay did not do what was recorded."""

    def __init__(self, results: list[Replayed]) -> None:
        super().__init__("\n".join(["The replay diverged.", *(str(each) for each in results if each.divergence)]))
        self.results = results


def replay(
    recording: str | os.PathLike[str],
    graph: object,
    *,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    live: bool = False,
    rerun: Iterable[str] = (),
    mode: Literal["sync", "async"] | None = None,
) -> list[Replayed]:
    """Run a recording's inputs and answers on a graph, with calls answered from the recording.

    Returns a result for each thread, or raises `Diverged`, an `AssertionError` that names the first difference.
    `graph` is a compiled graph, a `StateGraph`, a function that builds one, or a target such as "app.py:graph".
    """
    __tracebackhide__ = True
    from backedge.drivers.inprocess import ONE_AT_A_TIME

    if graph is None or mode not in (None, "sync", "async"):
        raise BackedgeError('Give a graph or a target, and as the mode "sync", "async" or none.')
    with ONE_AT_A_TIME, ExitStack() as stack:
        recorded = stack.enter_context(open_recording(os.fspath(recording)))
        policy = policy_for(recorded, live=live, rerun=[rerun] if isinstance(rerun, str) else rerun)
        stack.enter_context(scratch_home(placeholders(recorded)))
        options: dict[str, Any] = {"config": config or {}, "context": context, "mode": mode}
        if isinstance(graph, str):
            session = run_session(graph, variables=variables_for(recorded, policy), **options)
        else:
            session = inline_session("backedge.replay", graph, **options)
        results = list(replay_graph(recorded, session, policy, sys.stderr.write))
    if any(each.divergence for each in results):
        raise Diverged(results)
    return results


@contextmanager
def open_recording(name: str, db: str | None = None, thread_id: str | None = None) -> Iterator[list[History]]:
    """Yields the threads that a thread's id or a file stands for, oldest first."""
    is_file = db is None and names_a_file(name)
    with closing(open_database(name if is_file else db)) as source:
        if is_file and thread_id is None:
            ids = [thread.id for thread in all_threads(source, ThreadQuery())]
        else:
            ids = [thread_id if is_file and thread_id else name]
        if not (is_file or source.index(name)):
            raise BackedgeError(f"{name} is no file, and no thread of {source.label}. `backedge threads` lists those.")
        histories = oldest_first([History.open(source, each) for each in ids])
        if not histories:
            raise BackedgeError(f"{name} holds no thread.")
        for history in histories:
            check_recorded(history)
        yield histories


def names_a_file(name: str) -> bool:
    return os.path.isfile(name)  # noqa: PTH113  Unlike `Path`, this takes any text.


def policy_for(
    recorded: Sequence[History], *, live: bool, rerun: Iterable[str], open_ports: Iterable[int] = ()
) -> Policy:
    """Refuses a name that is misspelled, which would otherwise make nothing again and say "same"."""
    names = frozenset(rerun)
    calls = [each.call for history in recorded if names for each in calls_in(history, history.line, with_failures=True)]
    nodes = {node for history in recorded for nodes in history.timeline.started.values() for node in nodes}
    for name in sorted(names - nodes):
        if not any(map(Policy(rerun=frozenset([name])).names, calls)):
            known = ", ".join(
                sorted({call.name for call in calls if call.kind == "tool"} | {call.node for call in calls})
            )
            raise BackedgeError(
                f"The recording has no tool or node {name!r} to run again. It has: {known or 'no call'}."
            )
    return Policy(verifies=True, live=live, rerun=names, open_ports=tuple(open_ports))


def replay_graph(
    recorded: Sequence[History], session: Session, policy: Policy, on_output: Callable[[str], object]
) -> Iterator[Replayed]:
    """Closes the session. Nothing of it may come from the recording, whose launch names a target and settings too."""
    with closing(session):
        debugger = Debugger(session.driver, session.program)
        batch = Batch(debugger, on_output)
        try:
            batch.load()
        except BackedgeError as error:
            raise BackedgeError("\n".join([str(error), *(each.message for each in debugger.blocked[:1])])) from error
        for history in recorded:
            yield replay_thread(batch, session.source, history, policy)
