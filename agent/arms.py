"""Three ways to answer with the same parts: one pass, a plain loop, and the graph."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from backedge.agent.baselines import Result, run_linear, run_loop
from backedge.agent.graph import AgentGraph, build_graph
from backedge.agent.parts import CitedAnswer, Parts
from backedge.agent.settings import AgentSettings

_Returned = TypeVar("_Returned")
Arm = Callable[[str], Result]


def build_arms(parts: Parts, settings: AgentSettings) -> dict[str, Arm]:
    """The arms share each reply, so that a model is paid once and its chance variation is not taken for theirs."""
    parts = replace(
        parts,
        retrieve=_memoized(parts.retrieve),
        grade=_memoized(parts.grade),
        rewrite=_memoized(parts.rewrite),
        generate=_memoized(parts.generate),
    )
    return {
        "linear": partial(run_linear, parts),
        "loop": partial(run_loop, parts, settings),
        "graph": partial(run_graph, build_graph(parts, replace(settings, review=False))),
    }


def run_graph(graph: AgentGraph, question: str) -> Result:
    state = graph.invoke({"question": question})
    answer = CitedAnswer(state["answer"], state["sources"]) if state["status"] == "answered" else None
    return Result(answer, state["retrievals"], state["grades"], state["rewrites"], len(state.get("fallbacks", ())))


def _memoized(part: Callable[..., _Returned]) -> Callable[..., _Returned]:
    replies: dict[str, _Returned] = {}

    def memoized(*arguments: object) -> _Returned:
        key = repr(arguments)  # They hold lists and dicts, which cannot be hashed.
        if key not in replies:
            replies[key] = part(*arguments)
        return replies[key]

    return memoized
