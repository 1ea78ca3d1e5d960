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
from backedge.cli.output import json_option, pass_on, say, say_json, tell
from backedge.errors import BackedgeError
from backedge.history.failures import culprit
from backedge.history.prices import Prices
from backedge.history.usage import Usage, usage_of
from backedge.model import ABSENT, Finding, GraphInfo, Interrupt, LogLine, Step
from backedge.model.copies import Copy
from backedge.model.protocol import Start, Token
from backedge.model.thread import new_thread_id
from backedge.replays.policy import Policy
from backedge.replays.recorded import check_recorded
from backedge.service.branching import ForkPlan, edits_from_json
from backedge.service.session import Session
from backedge.service.shapes import result_json, step_json
from backedge.service.tracing import Result, trace_thread
from backedge.sources.lookup import find_thread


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
        thread_id, first = _plan(session, graph_input, checkpoint, changes or {})
        if reuse:
            first = _reusing(session, first)
        unused = deque(answers)
        load_graph(session)
        items = trace_thread(
            session, thread_id, first, lambda _: unused.popleft() if unused else ABSENT, ignore, strict=strict
        )
        result, found = _report(session, thread_id, items, prices, as_json)
        if unused and result.status != "failed":
            tell(f"{plural(len(unused), 'answer')} to --resume met no interrupt.")
        if strict and found:
            tell(f"--strict met {plural(found, 'finding')}. --ignore CODE silences one.")
    sys.exit(1 if result.status == "failed" or (strict and found) else 0)


def load_graph(session: Session, on_token: Callable[[Token], None] | None = None) -> GraphInfo:
    """Waits for the session's graph to load, and says in which Python, where the user may have several."""
    graph = session.load(pass_on, terminal=os.ttyname(0) if os.isatty(0) else None, on_token=on_token)
    if session.showcase is None and (python := session.state.loading.python):
        tell(f"using {python}")
    return graph


def _plan(
    session: Session, graph_input: Any, checkpoint: str | None, changes: dict[str, Any]
) -> tuple[str, Start | ForkPlan | None]:
    """Returns the thread that the options name, and the first thing to do on it."""
    thread_id, forks = session.thread_id, checkpoint is not None or bool(changes)
    if forks and (thread_id is None or graph_input is not ABSENT):
        raise click.UsageError("--from and --set fork a stored thread: give --thread, and no --input.")
    if thread_id is None and graph_input is ABSENT:
        samples = session.showcase.samples(session.program.settings) if session.showcase and session.program else ()
        if not samples:
            raise click.UsageError("Give the graph's --input, such as '{}', or a --thread to continue.")
        graph_input = samples[0].input
    if thread_id is not None and graph_input is ABSENT:
        # A part of an id may fit the wrong thread, unless a checkpoint confirms it.
        thread_id = find_thread(session.source, thread_id, partly=bool(checkpoint))
    thread_id = session.threads.open(thread_id or new_thread_id(), may_be_new=graph_input is not ABSENT).thread_id
    if not forks:
        return thread_id, None if graph_input is ABSENT else Start(graph_input)
    plan = session.plan_fork(thread_id, checkpoint)
    if plan.moved and checkpoint:
        raise BackedgeError(f"{plan.moved} Use --from {plan.step.id}.")
    return thread_id, plan.edited(edits_from_json(changes))


def _reusing(session: Session, first: Start | ForkPlan | None) -> ForkPlan:
    if not isinstance(first, ForkPlan):
        raise click.UsageError("--reuse answers a fork's calls from the branch that it leaves: give --from too.")
    check_recorded(session.threads.get(first.thread_id), since=first.step.id)
    return first.reusing(Policy())


def _report(
    session: Session,
    thread_id: str,
    items: Iterable[Step | Finding | Interrupt | Copy | Result],
    prices: Prices,
    as_json: bool,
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
                thread_id = item.thread_id
    except KeyboardInterrupt:
        if session.threads.get(thread_id).timeline.head:
            say(f"\nStopped. Go on with --thread {shlex.quote(thread_id)}.", err=True)
        raise
    assert isinstance(item, Result)
    history = session.threads.get(thread_id)
    if line := history.line:  # A task that failed or waits has no step, and its logs may be the clue.
        _pass_on_logs(history.step(line[-1]).own_noted(LogLine))
    _say_result(item, total, found, as_json)
    return item, found


def _say_result(result: Result, usage: Usage, findings: int, as_json: bool) -> None:
    failure = result.failure
    if not as_json:
        where = f" in {culprit(failure)}" if failure and failure.node else ""
        found = plural(findings, "finding") if findings else ""
        say(" · ".join(filter(None, [result.status + where, f"thread {result.thread_id}", str(usage), found])))
    if failure:
        say(failure.traceback.rstrip() or failure.message, err=True)
    if as_json:
        say_json(result_json(result))
    elif result.status == "paused":
        say("Go on with --thread, and with --resume for each interrupt.", err=True)


def _pass_on_logs(lines: Iterable[LogLine]) -> None:
    for line in lines:
        pass_on(f"[{line.node} {line.stream}] {line.text}\n")
