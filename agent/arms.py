"""Three ways to answer with the same parts: one pass, a plain loop, and the graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from backedge.agent.graph import AgentGraph, build_graph
from backedge.agent.parts import Answer, Parts, Search
from backedge.agent.settings import AgentSettings


@dataclass(frozen=True)
class Result:
    answer: Answer | None
    """None where the arm abstained."""
    retrievals: int
    grades: int
    rewrites: int


Arm = Callable[[str], Result]


def build_arms(parts: Parts, settings: AgentSettings) -> dict[str, Arm]:
    return {
        "linear": partial(run_linear, parts),
        "loop": partial(run_loop, parts, settings),
        "graph": partial(run_graph, build_graph(parts, replace(settings, review=False))),
    }


def run_linear(parts: Parts, question: str) -> Result:
    """With no grader it cannot abstain: it answers from whatever came back, even if that is nothing."""
    return Result(parts.generate(question, parts.retrieve(question)), retrievals=1, grades=0, rewrites=0)


def run_loop(parts: Parts, settings: AgentSettings, question: str) -> Result:
    """The graph's logic with no LangGraph, and so with no checkpoints, review or history."""
    search = Search.verbatim(question)
    answer = None
    attempts = rewrites = 0
    while True:
        evidence = parts.retrieve(search.query)
        grade = parts.grade(search, evidence)
        attempts += 1
        if grade["verdict"] == "grounded":
            answer = parts.generate(question, evidence)
            break
        if not settings.rewrite or attempts >= settings.max_attempts:
            break
        previous, search = search, parts.rewrite(search, grade)
        rewrites += 1
        if search.query == previous.query:
            break
    return Result(answer, retrievals=attempts, grades=attempts, rewrites=rewrites)


def run_graph(graph: AgentGraph, question: str) -> Result:
    state = graph.invoke({"question": question})
    answer = Answer(state["answer"], state["sources"]) if state["status"] == "answered" else None
    return Result(answer, state["retrievals"], state["grades"], state["rewrites"])
