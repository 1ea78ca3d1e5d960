"""`backedge trace`."""

import os
import shlex
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

import click

from backedge.base.text import plural
from backedge.cli.as_text import step_text
from backedge.cli.findings import ignore_option, say_finding, say_interrupt
from backedge.cli.options import Json, run_options
from backedge.cli.output import json_option, pass_on, say, say_json
from backedge.debugger.copies import Copy
from backedge.debugger.debugger import Debugger
from backedge.history.prices import Prices
from backedge.history.thread import History
from backedge.history.usage import Usage, usage_of
from backedge.model import ABSENT, Finding, Interrupt, LogLine, Step
from backedge.model.protocol import Fork, Start, Token
from backedge.model.thread import new_thread_id
from backedge.model.values import to_json
from backedge.replays.branching import reusable_from
from backedge.replays.recorded import check_recorded
from backedge.replays.tape import Policy, Tape
from backedge.service.branching import fork_at, line_through
from backedge.service.session import Session
from backedge.service.shapes import step_json
from backedge.service.tracing import Batch, Result


@click.command()
@run_options
@click.option(
    "--resume", "answers", type=Json(), multiple=True, help="An answer to an interrupt. Once for each, in order."
)
@click.option("--from", "checkpoint", metavar="CHECKPOINT", help="Fork the thread at this checkpoint.")
@click.option("--set", "changes", type=Json(an_object=True), help="Edit the state at the fork, through its reducers.")
@click.option("--reuse", is_flag=True, help="At a fork, answer unchanged calls from the branch that is left.")
@click.option("--strict", is_flag=True, help="Exit with status 1 on any finding, and end a run that is stuck.")
@ignore_option
@json_option
def trace(
    session: Session,
    graph_input: Any,
    thread_id: str | None,
    prices: Prices,
    answers: tuple[Any, ...],
    checkpoint: str | None,
    changes: dict[str, Any] | None,
    reuse: bool,
    strict: bool,
    ignore: frozenset[str],
    as_json: bool,
) -> None:
    """Run a graph headless, and print each step and finding."""
    with closing(session):
        history, action = _plan(session, graph_input, thread_id, checkpoint, changes or {})
        tape = _tape(history, action) if reuse else None
        unused = deque(answers)
        batch = load_batch(session)
        with closing(batch.debugger):
            items = batch.trace(
                history, action, lambda _: unused.popleft() if unused else ABSENT, ignore, strict=strict, tape=tape
            )
            result, found = _report(history, items, prices, as_json)
        if unused and result.status != "failed":
            say(f"backedge: {plural(len(unused), 'answer')} to --resume met no interrupt.", err=True)
        if strict and found:
            say(f"backedge: --strict met {plural(found, 'finding')}. --ignore CODE silences one.", err=True)
    sys.exit(1 if result.status == "failed" or (strict and found) else 0)


def load_batch(session: Session, on_token: Callable[[Token], None] | None = None) -> Batch:
    """Waits for the session's graph to load, and says in which Python, where the user may have several."""
    terminal = os.ttyname(0) if os.isatty(0) else None
    batch = Batch(Debugger(session.driver, session.program), pass_on, terminal, on_token)
    batch.load()
    if session.showcase is None and (python := batch.debugger.code.loading.python):
        say(f"backedge: using {python}", err=True)
    return batch


def _plan(
    session: Session, graph_input: Any, thread_id: str | None, checkpoint: str | None, changes: dict[str, Any]
) -> tuple[History, Start | Fork | None]:
    forks = checkpoint is not None or bool(changes)
    if forks and (thread_id is None or graph_input is not ABSENT):
        raise click.UsageError("--from and --set fork a stored thread: give --thread, and no --input.")
    if thread_id is None and graph_input is ABSENT:
        samples = session.showcase.samples(session.program.settings) if session.showcase and session.program else ()
        if not samples:
            raise click.UsageError("Give the graph's --input, such as '{}', or a --thread to continue.")
        graph_input = samples[0].input
    history = History.open(session.source, thread_id or new_thread_id(), may_be_new=graph_input is not ABSENT)
    if forks:
        return history, fork_at(history, checkpoint, changes)
    return history, None if graph_input is ABSENT else Start(graph_input)


def _tape(history: History, action: Start | Fork | None) -> Tape:
    if not isinstance(action, Fork):
        raise click.UsageError("--reuse answers a fork's calls from the branch that it leaves: give --from too.")
    start = action.place.checkpoint_id
    check_recorded(history, since=start)
    return reusable_from(history, line_through(history, start), start).tape(Policy(), action)


def _report(
    history: History, items: Iterable[Step | Finding | Interrupt | Copy | Result], prices: Prices, as_json: bool
) -> tuple[Result, int]:
    """Prints each item as it comes. Returns the result, which is the last, and the number of findings."""
    total, found = Usage(), 0
    try:
        for item in items:
            if isinstance(item, Step) and as_json:
                _pass_on_logs(item.noted(LogLine))
                say_json(step_json(item))
            elif isinstance(item, Step):
                usage = usage_of(item, prices)
                total += usage.untimed if item.entry.ns else usage
                say(step_text(item, prices))
            elif isinstance(item, Finding):
                found += 1
                say_finding(item, as_json)
            elif isinstance(item, Interrupt):
                say_interrupt(item, as_json)
            elif isinstance(item, Copy):
                history = item.history
    except KeyboardInterrupt:
        if history.timeline.head:
            say(f"\nStopped. Go on with --thread {shlex.quote(history.thread_id)}.", err=True)
        raise
    assert isinstance(item, Result)
    if line := history.line:  # A task that failed or waits has no step, and its logs may be the clue.
        _pass_on_logs(history.step(line[-1]).own_noted(LogLine))
    _say_result(item, total, found, as_json)
    return item, found


def _say_result(result: Result, usage: Usage, findings: int, as_json: bool) -> None:
    failure = result.failure
    if not as_json:
        where = f" in {failure.node}" if failure and failure.node else ""
        found = plural(findings, "finding") if findings else ""
        say(" · ".join(filter(None, [result.status + where, f"thread {result.thread_id}", str(usage), found])))
    if failure:
        say(failure.traceback.rstrip() or failure.message, err=True)
    if as_json:
        ending = {"status": result.status, "thread_id": result.thread_id, "values": to_json(result.values)}
        say_json({"type": "end", **ending, "error": failure.message if failure else None})
    elif result.status == "paused":
        say("Go on with --thread, and with --resume for each interrupt.", err=True)


def _pass_on_logs(lines: Iterable[LogLine]) -> None:
    for line in lines:
        pass_on(f"[{line.node} {line.stream}] {line.text}\n")
