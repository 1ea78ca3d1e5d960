"""The commands that put a question to the agent: the full screen, and `ask`. Both run it as they would any graph."""

import sys
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import click

from backedge.agent.options import agent_options
from backedge.agent.showcase import SHOWCASE
from backedge.base.text import printable
from backedge.cli.options import db_option, limit_option, pace_option, price_option, thread_option
from backedge.cli.output import json_option, say, say_json
from backedge.cli.screens import show
from backedge.errors import BackedgeError
from backedge.history.prices import Prices
from backedge.model import ABSENT, Interrupt, Step
from backedge.model.protocol import Start, Token
from backedge.model.thread import new_thread_id
from backedge.project.targets import EXAMPLE
from backedge.service.opening import run_session
from backedge.service.session import Session

TARGET = EXAMPLE + SHOWCASE.name


@click.command()
@agent_options
@thread_option
@db_option
@limit_option
@pace_option
@price_option
def start(
    settings: dict[str, Any],
    thread_id: str | None,
    db: str | None,
    recursion_limit: int | None,
    pace: float | None,
    prices: Prices,
) -> None:
    """Open the bundled agent, full screen."""
    show(_session(settings, db, thread_id, recursion_limit), prices, pace=pace)


@click.command()
@click.argument("question")
@agent_options
@click.option("--trace", "traced", is_flag=True, help="Show each attempt.")
@click.option(
    "--review", is_flag=True, help="Ask on stdin before answering: approve, approve without 2,3, veto or edit:<query>."
)
@thread_option
@db_option
@limit_option
@json_option
def ask(
    question: str,
    settings: dict[str, Any],
    traced: bool,
    review: bool,
    thread_id: str | None,
    db: str | None,
    recursion_limit: int | None,
    as_json: bool,
) -> None:
    """Get one answer from the bundled agent."""
    from backedge.cli.trace import load_graph
    from backedge.service.tracing import Result, trace_thread

    if not question.strip():
        raise BackedgeError("The question is empty.")
    with closing(_session(settings | {"review": review}, db, thread_id, recursion_limit)) as session:
        thread_id = session.threads.open(session.thread_id or new_thread_id(), may_be_new=True).thread_id
        trace: list[str] = []
        draft = _Draft()
        # Trace lines and tokens reach us by different ways, so only one of the two can be printed as it comes.
        load_graph(session, on_token=None if as_json or traced else draft.show)
        for item in trace_thread(session, thread_id, Start({"question": question}), _ask_reviewer):
            if isinstance(item, Step):
                for line in _trace_lines(item) if traced else ():
                    trace.append(line)
                    say(line, err=as_json)
            elif isinstance(item, Result):
                if item.failure:
                    say(f"backedge: {item.failure.traceback.rstrip() or item.failure.message}", err=True)
                    sys.exit(1)
                answer = _answer(item.values, item.status == "paused", item.thread_id)
                if as_json:
                    say_json(answer | ({"trace": trace} if traced else {}))
                else:
                    _say_answer(answer, traced, draft)


class _Draft:
    """The model's answer, printed as it is written, and so before its citations can be checked."""

    text = ""

    def show(self, token: Token) -> None:
        if token.node == "generate" and (piece := token.text if self.text else token.text.lstrip()):
            self.text += piece
            click.echo(printable(piece), nl=False)


def _session(settings: dict[str, Any], db: str | None, thread_id: str | None, recursion_limit: int | None) -> Session:
    config = {"recursion_limit": recursion_limit} if recursion_limit else {}
    return run_session(TARGET, db, thread_id=thread_id, settings=settings, config=config)


def _trace_lines(step: Step) -> list[str]:
    return [
        line for change in step.changes if change.channel == "trace" for write in change.writes for line in write.value
    ]


def _ask_reviewer(interrupt: Interrupt) -> Any:
    """The end of stdin leaves the question paused."""
    if review := SHOWCASE.review(interrupt.value):
        say("\n".join(f"{name}: {text}" for name, text in review.facts), err=True)
        for number, passage in enumerate(review.passages, 1):
            say(f"\n[{number}] {passage.title}\n{passage.text}", err=True)
    say("\napprove, approve without 2,3, veto or edit:<query>?", err=True)
    line = sys.stdin.readline()
    return line.strip() if line else ABSENT


def _answer(state: Mapping[str, Any], paused: bool, thread_id: str) -> dict[str, Any]:
    status = "paused" if paused else state["status"]
    return {
        "status": status,
        "answer": "" if paused else state["answer"],
        "sources": state["sources"] if status == "answered" else [],
        "attempts": state["attempt"],
        "thread_id": thread_id,
    } | {key: list(state[key]) for key in ("fallbacks", "skipped") if state.get(key)}


def _say_answer(answer: Mapping[str, Any], traced: bool, draft: _Draft) -> None:
    if traced:
        say()
    text, written = answer["answer"], draft.text.rstrip()
    if written and text.startswith(written):
        text = text.removeprefix(written)
    elif written:
        say("\n\n(The text above was a draft. What follows replaces it.)\n")
    for fallback in () if traced else dict.fromkeys(answer.get("fallbacks", ())):
        say(f"backedge: fell back in {fallback}.", err=True)
    if answer["status"] == "paused":
        say(f"Paused for review. `backedge --thread {answer['thread_id']}` opens it.")
        return
    say(text)
    if answer["sources"]:
        say(f"\nSources: {', '.join(answer['sources'])}")
