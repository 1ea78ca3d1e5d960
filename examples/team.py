"""A supervisor over two subgraphs. The researcher hands its notes straight to the writer, past the supervisor.

The subgraphs share keys with their parent, and none of those keys appends. A subgraph returns its whole state, so an
appending key would get its old items a second time.
"""

from typing import Any, Final, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from typing_extensions import TypedDict

from backedge.examples.records import DOCS, best_matches

WORKERS: Final = ("researcher", "writer")
MAX_TURNS, MAX_DRAFTS, MAX_WORDS = 4, 3, 25
SUPERVISE = """You lead a team that writes help notes for a file-sync service. Reply with one word.
researcher: the task needs facts from the docs, and there are no notes yet.
writer: there is no draft yet, and the task needs no more facts.
done: there is a draft."""
TAKE_NOTES = "Copy the facts that the task needs from the pages, and nothing else."
WRITE = "Write the help note that the task asks for. State no fact that is not in the task or the notes."


class Task(TypedDict):
    task: str


class Work(Task):
    notes: str
    draft: str


class State(Work):
    turns: int
    closed: str | None
    """The task, once the supervisor has ended it."""


class Research(Work):
    pages: list[str]


class Writing(Work):
    drafts: int


def ask(model: BaseChatModel, role: str, **facts: str) -> str:
    brief = "\n".join(f"{name}: {text or 'none'}" for name, text in facts.items())
    return model.invoke([SystemMessage(role), HumanMessage(brief)]).text.strip()


def researcher(model: BaseChatModel) -> StateGraph[Research]:
    def search(state: Research) -> dict[str, Any]:
        return {"pages": [DOCS[name] for name in best_matches(state["task"], DOCS)]}

    def take_notes(state: Research) -> dict[str, Any]:
        if not state["pages"]:
            return {"notes": "The docs do not cover this."}
        return {"notes": ask(model, TAKE_NOTES, task=state["task"], pages=" ".join(state["pages"]))}

    def hand_off(state: Research) -> Command[str]:
        """This leaves the subgraph at once, so the parent gets only what `update` holds."""
        goto = "writer" if state["pages"] else "supervisor"
        return Command(graph=Command.PARENT, goto=goto, update={"notes": state["notes"]})

    return StateGraph(Research).add_sequence([search, take_notes, hand_off]).add_edge(START, "search")


def writer(model: BaseChatModel) -> StateGraph[Writing]:
    def write(state: Writing) -> dict[str, Any]:
        return {"draft": ask(model, WRITE, task=state["task"], notes=state["notes"]), "drafts": 1}

    def shorten(state: Writing) -> dict[str, Any]:
        draft = ask(model, f"Shorten the draft to {MAX_WORDS} words or fewer.", draft=state["draft"])
        return {"draft": draft, "drafts": state["drafts"] + 1}

    def check_length(state: Writing) -> Literal["shorten", "__end__"]:
        return "shorten" if len(state["draft"].split()) > MAX_WORDS and state["drafts"] < MAX_DRAFTS else "__end__"

    builder = StateGraph(Writing).add_node(write).add_node(shorten).add_edge(START, "write")
    return builder.add_conditional_edges("write", check_length).add_conditional_edges("shorten", check_length)


def build(model: BaseChatModel) -> StateGraph[State, None, Task]:
    def begin(state: State) -> dict[str, Any]:
        return {"notes": "", "draft": "", "turns": 0, "closed": None}

    def supervisor(state: State) -> Command[Literal["researcher", "writer", "__end__"]]:
        if state["turns"] < MAX_TURNS:
            choice = ask(model, SUPERVISE, task=state["task"], notes=state["notes"], draft=state["draft"]).lower()
            for worker in WORKERS:
                if worker in choice:
                    return Command(goto=worker, update={"turns": state["turns"] + 1})
        return Command(goto="__end__", update={"closed": state["task"]})

    builder = StateGraph(State, input_schema=Task)
    builder.add_sequence([begin, supervisor])
    # No edge leaves the researcher: it would fire as well as the hand-off. `destinations` is only for drawing.
    builder.add_node("researcher", researcher(model).compile(), destinations=("writer", "supervisor"))
    builder.add_node("writer", writer(model).compile())
    builder.add_edge(START, "begin")
    builder.add_edge("writer", "supervisor")
    return builder
