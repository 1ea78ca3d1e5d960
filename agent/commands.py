"""The agent's own commands."""

import click

from backedge.agent.options import EXISTING_FILE, agent_options
from backedge.agent.settings import AgentSettings
from backedge.cli.output import json_option, say, say_json
from backedge.corpus.questions import Question, load_questions
from backedge.errors import BackedgeError
from backedge.showcase import Settings


@click.command("eval")
@click.option("--questions", type=EXISTING_FILE, help="Score these questions instead of the samples.")
@agent_options
@json_option
def evaluate(settings: Settings, questions: str | None, as_json: bool) -> None:
    """Score one pass, a plain loop and the graph on the same questions."""
    # `backedge --help` imports this module, and should not wait for LangGraph.
    from backedge.agent.arms import build_arms
    from backedge.agent.assembly import assemble
    from backedge.agent.report import render_scorecard
    from backedge.agent.scorecard import Scorecard

    parsed = AgentSettings.parse({**settings, "questions": questions})
    asked = _questions_to_score(parsed)
    card = Scorecard.run(build_arms(assemble(parsed), parsed), asked)
    if as_json:
        say_json(card.to_json())
    else:
        say(render_scorecard(card))


def _questions_to_score(settings: AgentSettings) -> list[Question]:
    if settings.questions is None:
        raise BackedgeError(f"There are no questions for {settings.docs}. Give some with --questions FILE.")
    questions = load_questions(settings.questions)
    for question in questions:
        if question.expect and not (settings.docs / question.expect).is_file():
            say(f"backedge: question {question.id} expects {question.expect}, not in {settings.docs}.", err=True)
    return questions
