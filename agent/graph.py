"""Wires the nodes into the corrective-RAG graph."""

from collections.abc import Hashable

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from backedge.agent.assembly import assemble
from backedge.agent.nodes import Nodes, latest_grade
from backedge.agent.parts import Parts
from backedge.agent.settings import AgentSettings
from backedge.agent.state import Input, State
from backedge.project.showcase import Settings

AgentGraph = CompiledStateGraph[State, None, Input, State]


def create_graph(settings: Settings | None = None) -> AgentGraph:
    """The agent for settings given as JSON. Whoever runs it supplies the checkpointer."""
    parsed = AgentSettings.parse(settings or {})
    return build_graph(assemble(parsed), parsed)


def build_graph(parts: Parts, settings: AgentSettings) -> AgentGraph:
    """Nodes that the settings switch off are left out, so a drawing of the graph shows only what can happen."""
    nodes = Nodes(parts, settings)
    after_grades: dict[Hashable, str] = {"grounded": "review" if settings.review else "generate"}
    after_grades |= {"weak": "rewrite", "give up": "abstain"} if settings.rewrite else {"weak": "abstain"}

    def after_grade(state: State) -> str:
        verdict = latest_grade(state)["verdict"]
        out_of_attempts = settings.rewrite and state["attempt"] >= settings.max_attempts
        return "give up" if verdict == "weak" and out_of_attempts else verdict

    builder = StateGraph(State, input_schema=Input)
    builder.add_node("retrieve", nodes.retrieve)
    builder.add_node("grade", nodes.grade)
    builder.add_edge(START, "retrieve")
    builder.add_edge("retrieve", "grade")
    builder.add_conditional_edges("grade", after_grade, after_grades)

    if settings.rewrite:
        builder.add_node("rewrite", nodes.rewrite)
        builder.add_conditional_edges("rewrite", after_rewrite, {"retry": "retrieve", "stuck": "abstain"})

    if settings.review:
        builder.add_node("review", nodes.review)
        builder.add_node("veto", nodes.veto)
        builder.add_conditional_edges(
            "review", after_review, {"approve": "generate", "veto": "veto", "edit": "retrieve"}
        )
        builder.add_edge("veto", END)

    builder.add_node("generate", nodes.generate)
    builder.add_node("abstain", nodes.abstain)
    builder.add_edge("generate", END)
    builder.add_edge("abstain", END)
    return builder.compile(name="rag")


def after_rewrite(state: State) -> str:
    return "retry" if state["status"] == "retrying" else "stuck"


def after_review(state: State) -> str:
    """A state that was edited to hold no known decision is not answered from."""
    decision = state["decision"]
    return str(decision) if decision in ("approve", "edit") else "veto"
