"""`backedge.replay`: the `replay` command, for a graph that a test holds. docs/json.md says what is public."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from backedge.base.paths import scratch_home
from backedge.base.remarks import remark
from backedge.errors import BackedgeError
from backedge.model import Value
from backedge.probe.intercept.freezing import from_stored
from backedge.replays.keys import placeholders
from backedge.replays.recordings import open_recording, policy_for
from backedge.replays.results import Replayed
from backedge.service.confining import confining_processes, confining_tasks
from backedge.service.opening import inline_lock, inline_session, run_session
from backedge.service.replaying import replay_graph

_remark_once = cache(remark)


class _NotTheSame(AssertionError):  # noqa: N818
    """It has the `results` of all the threads, and its text tells of those that are not the same."""

    _TITLE = ""

    def __init__(self, results: list[Replayed]) -> None:
        super().__init__("\n".join([self._TITLE, *(str(each) for each in results if each.result != "same")]))
        self.results = results


class Diverged(_NotTheSame):
    """A replay did not do what was recorded."""

    _TITLE = "The replay diverged."


class Incomplete(_NotTheSame):
    """A replay found no difference, but could not compare all of the run."""

    _TITLE = "The replay is incomplete."


def replay(
    recording: str | os.PathLike[str],
    graph: object,
    *,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    live: bool = False,
    rerun: Iterable[str] = (),
    allow_ports: Iterable[int] = (),
    allow_writes: Iterable[str | os.PathLike[str]] = (),
    mode: Literal["sync", "async"] | None = None,
) -> list[Replayed]:
    """Run a recording's inputs and answers on a graph, with calls answered from the recording.

    Returns a result for each thread, with its final `state`. Unless all are the same, it raises an `AssertionError`:
    `Diverged`, which names the first difference, or `Incomplete`, which says what went unchecked.
    `graph` is a compiled graph, a `StateGraph`, a function that builds one, or a target such as "app.py:graph".
    """
    __tracebackhide__ = True
    if graph is None or mode not in (None, "sync", "async"):
        raise BackedgeError('Give a graph or a target, and as the mode "sync", "async" or none.')
    with inline_lock(), ExitStack() as stack:
        recorded = stack.enter_context(open_recording(os.fspath(recording)))
        policy = policy_for(
            recorded, live=live, rerun=[rerun] if isinstance(rerun, str) else rerun, open_ports=allow_ports
        )
        writable = [allow_writes] if isinstance(allow_writes, str | os.PathLike) else allow_writes
        stack.enter_context(scratch_home(placeholders(recorded)))
        confining = confining_processes if isinstance(graph, str) else confining_tasks
        confined = stack.enter_context(confining(policy, writable, _remark_once))
        options: dict[str, Any] = {"config": config or {}, "context": context, "mode": mode}
        if isinstance(graph, str):
            session = run_session(graph, variables=confined.variables(recorded), sandbox=confined.sandbox, **options)
        else:
            session = inline_session("backedge.replay", graph, **options)
        found = replay_graph(recorded, session, confined.policy, sys.stderr.write)
        results = [replace(each, state=_built(each.state)) for each in found]
    if any(each.divergence for each in results):
        raise Diverged(results)
    if any(each.unchecked for each in results):
        raise Incomplete(results)
    return results


def _built(state: Mapping[str, Value]) -> dict[str, Any]:
    """Gives messages and documents their classes. A value that was never stored is left out."""
    built = {}
    for name, value in state.items():
        with suppress(ValueError):
            built[name] = from_stored(value)
    return built
