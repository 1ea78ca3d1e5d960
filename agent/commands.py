"""The agent's own commands. `backedge --help` imports this module, so each loads what it needs when it runs."""

import sys
from contextlib import closing

import click

from backedge.agent.options import EXISTING_FILE, agent_options
from backedge.agent.settings import AgentSettings
from backedge.base.remarks import remark
from backedge.cli.options import db_option
from backedge.cli.output import json_option, say, say_json
from backedge.corpus.questions import Question, load_questions
from backedge.errors import BackedgeError
from backedge.project.showcase import Settings


@click.command("eval")
@click.option("--questions", type=EXISTING_FILE, help="Score these questions instead of the samples.")
@click.option(
    "--fail-under",
    metavar="SHARE",
    callback=lambda _context, _option, given: None if given is None else _share(given),
    help="Exit with 1 if the graph gets less than this share of the questions right, such as 0.8 or 80%.",
)
@agent_options
@json_option
def evaluate(settings: Settings, questions: str | None, fail_under: float | None, as_json: bool) -> None:
    """Score one pass, a plain loop and the graph on the same questions."""
    from backedge.agent.arms import build_arms
    from backedge.agent.assembly import assemble
    from backedge.agent.scorecard import Scorecard

    parsed = AgentSettings.parse({**settings, "questions": questions})
    asked = _questions_to_score(parsed)
    card = Scorecard.run(build_arms(assemble(parsed), parsed), asked)
    say_json(card.to_json()) if as_json else say(card.render())
    if fail_under is not None and (share := card.passed / len(asked)) < fail_under:
        got = f"{card.passed} of {len(asked)} right ({share:.1%})"
        remark(f"the graph got {got}, under {fail_under * 100:g}%.")
        sys.exit(1)


@click.command()
@click.argument("question")
@click.option("--runs", type=click.IntRange(min=1), default=10, metavar="N", help="Grades by each (default 10).")
@agent_options
@json_option
def spread(question: str, settings: Settings, runs: int, as_json: bool) -> None:
    """See how often each grader agrees with itself on the same evidence."""
    from backedge.agent.spread import Spread

    if not question.strip():
        raise BackedgeError("The question is empty.")
    found = Spread.run(question, AgentSettings.parse(settings), runs)
    say_json(found.to_json()) if as_json else say(found.render())


@click.command()
@db_option
@click.option("--by", type=click.Choice(["day", "week", "month"]), default="day", help="The period (default day).")
@json_option
def stats(db: str | None, by: str, as_json: bool) -> None:
    """Give abstain, veto and retry rates over the agent's stored runs."""
    from backedge.agent.stats import Stats, stored_runs
    from backedge.sources.address import open_database

    with closing(open_database(db)) as source:
        found = Stats(tuple(stored_runs(source)), by)
    say_json(found.to_json()) if as_json else say(found.render())


@click.command()
@json_option
def measure(as_json: bool) -> None:
    """Measure what each arm costs in lines, packages and install size."""
    from backedge.agent.costs import Costs

    costs = Costs.measure()
    say_json(costs.to_json()) if as_json else say(costs.render())


def _share(given: str) -> float:
    """As in coverage.py, 80 is a percentage. 1 is everything, which is the reading that cannot pass by mistake."""
    try:
        number = float(given.removesuffix("%"))
    except ValueError:
        number = -1
    share = number / 100 if given.endswith("%") or number > 1 else number
    if not 0 <= share <= 1:
        raise click.BadParameter(f"{given!r} is not a share, such as 0.8 or 80%.")
    return share


def _questions_to_score(settings: AgentSettings) -> list[Question]:
    from backedge.corpus.loading import find_documents

    if settings.questions is None:
        raise BackedgeError(
            f"There are no questions for {settings.docs}. Put a questions.json there, or use `eval --questions FILE`."
        )
    questions = load_questions(settings.questions)
    sources = find_documents(settings.docs)
    for question in questions:
        if question.expect and question.expect not in sources:
            remark(f"question {question.id} expects {question.expect}, not in {settings.docs}.")
    return questions
