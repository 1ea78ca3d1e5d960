"""`backedge.trace`: the `trace` command, for a graph that a test holds. docs/json.md says what is public."""

import sys
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal

from backedge.base.paths import scratch_home
from backedge.errors import BackedgeError
from backedge.findings.rules import checked_codes
from backedge.model import ABSENT, Finding, Interrupt, Status, Step, Value
from backedge.model.protocol import Start
from backedge.model.thread import new_thread_id
from backedge.service.opening import inline_lock, inline_session
from backedge.service.tracing import Result, trace_thread


@dataclass(frozen=True)
class Trace:
    """How a traced run ended, with its steps and findings."""

    status: Status
    error: str | None
    findings: list[Finding]
    values: Value
    interrupts: list[Interrupt]
    steps: list[Step] = field(repr=False)


def trace(
    graph: object,
    input: Any,
    *,
    resume: Iterable[Any] = (),
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    ignore: Iterable[str] = (),
    mode: Literal["sync", "async"] | None = None,
) -> Trace:
    """Run a compiled graph or a `StateGraph` on a new thread, and return its steps and findings.

    `resume` holds one answer for each interrupt, in order. `ignore` holds the codes of findings to leave out.
    `mode` drives the graph as `invoke` or as `ainvoke` does; by default its nodes decide.
    An exception in the graph is not raised: it gives the status "failed", and the `error`.
    """
    if isinstance(resume, str | bytes | Mapping) or not isinstance(resume, Iterable):
        raise BackedgeError(f"resume is a list with one answer for each interrupt: write resume=[{resume!r}].")
    if graph is None or isinstance(graph, str):
        raise BackedgeError("Give the graph itself: a compiled graph or a StateGraph.")
    if mode not in (None, "sync", "async"):
        raise BackedgeError(f'mode is "sync" or "async", not {mode!r}.')
    codes, answers = checked_codes([ignore] if isinstance(ignore, str) else ignore), deque(resume)
    config = dict(config or {})
    thread_id = str(config.get("configurable", {}).get("thread_id") or new_thread_id())
    with inline_lock(), scratch_home():
        session = inline_session("backedge.trace", graph, config=config, context=context, mode=mode)
        with closing(session):
            session.load(lambda text: print(text, end="", file=sys.stderr))
            session.threads.create(thread_id)
            *items, result = trace_thread(
                session, thread_id, Start(input), lambda _: answers.popleft() if answers else ABSENT, codes
            )
    assert isinstance(result, Result)
    return Trace(
        status=result.status,
        error=result.failure.message if result.failure else None,
        findings=[item for item in items if isinstance(item, Finding)],
        values=result.values,
        interrupts=[item for item in items if isinstance(item, Interrupt)],
        steps=[item for item in items if isinstance(item, Step)],
    )
