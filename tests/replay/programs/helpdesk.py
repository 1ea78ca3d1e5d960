"""A program as real ones are, whose prompts hold the time and new ids. It makes 15 model calls."""

import logging
import operator
import os
import sqlite3
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypedDict

import httpx
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config, get_store, get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send

STARTED = datetime.now(UTC)
SESSION = f"session-{uuid.uuid4().hex[:8]}"
POLICY = f"You are a support agent. This shift began at {STARTED.isoformat()}."
model, log = ChatOpenAI(model="gpt-test"), logging.getLogger("helpdesk")


@dataclass
class Crm:
    key: str
    client: httpx.Client = field(default_factory=lambda: httpx.Client(base_url=os.environ["SERVER"]))
    lock: threading.Lock = field(default_factory=threading.Lock)
    cache: dict = field(default_factory=dict)
    opened_at: float = field(default_factory=time.monotonic)

    def customer(self, name):
        with self.lock:
            if name not in self.cache:
                headers = {"Authorization": f"Bearer {self.key}", "X-Request-Id": str(uuid.uuid4())}
                self.cache[name] = self.client.get(f"/customers/{name}", headers=headers).json()
            return self.cache[name]


def tools_for(crm, db, folder):
    @tool
    def customer(name: str) -> dict:
        """Looks a customer up."""
        log.info("Looking up %s", name)
        return crm.customer(name)

    @tool
    def orders(name: str, runtime: ToolRuntime) -> str:
        """Lists a customer's orders."""
        (folder / "asked").write_text(name)
        count = db.execute("SELECT abs(random())").fetchone()[0]
        return f"{count} orders, as of {datetime.now():%H:%M:%S}, for {runtime.config['configurable']['thread_id']}"

    @tool
    def remember(fact: str, runtime: ToolRuntime) -> str:
        """Keeps a fact."""
        runtime.store.put(("facts", SESSION), key := str(uuid.uuid4()), {"fact": fact, "at": time.time()})
        return f"Kept as {key}"

    @tool
    def translate(text: str) -> str:
        """Translates."""
        return model.invoke([SystemMessage(POLICY), HumanMessage(text)]).text

    return [customer, orders, remember, translate]


crm, db = Crm(os.environ["OPENAI_API_KEY"]), sqlite3.connect(":memory:", check_same_thread=False)
clerk = create_agent(model, tools_for(crm, db, Path(tempfile.mkdtemp(dir="."))), system_prompt=POLICY, name="clerk")


class State(TypedDict, total=False):
    question: str
    ticket: str
    notes: Annotated[list, operator.add]
    answer: str


def ask(text):
    now, thread_id = datetime.now(), get_config()["configurable"]["thread_id"]
    about = f"{POLICY} Today is {now:%A, %B %d, %Y}. The time is {now:%H:%M:%S}. Thread {thread_id} of {SESSION}."
    return model.invoke([SystemMessage(about), HumanMessage(text)]).text


def triage(state):
    ticket = f"T-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6].upper()}"
    get_stream_writer()({"opened": ticket})
    return {"ticket": ticket, "notes": [ask(f"Classify {ticket}: {state['question']}")]}


def investigate(state):
    notes = []
    for calls in (
        ['customer {"name": "ann"}', 'orders {"name": "ann"}'],
        ['remember {"fact": "Ann wants a refund"}', 'customer {"name": "ann"}'],
        ['translate {"text": "Merci"}'],
    ):
        given = "\n".join([f"Ticket {state['ticket']}", *(f"call {each}" for each in calls)])
        notes.append(clerk.invoke({"messages": [given]})["messages"][-1].text)
    return {"notes": notes}


def review(task):
    return {"notes": [ask(f"Review {task['job']} for {task['aspect']}: {task['notes']}")]}


def recall(state):
    facts = [(each.key, each.value, each.created_at) for each in get_store().search(("facts", SESSION))]
    return {"notes": [ask(f"Use {facts} at {int(time.time())}")]}


def draft(state):
    prompt = ChatPromptTemplate.from_template("Draft for {ticket}: {notes}").partial(ticket=state["ticket"])
    return {"notes": ["".join(each.text for each in (prompt | model).stream({"notes": state["notes"]}))]}


def reply(state):
    return {"answer": ask(f"Reply politely to {state['ticket']}: {state['notes']}")}


writing = StateGraph(State).add_sequence([recall, draft]).add_edge(START, "recall").compile()
builder = StateGraph(State).add_sequence([triage, investigate]).add_edge(START, "triage").add_node(review)
builder.add_conditional_edges(
    "investigate",
    lambda state: [
        Send("review", {"job": uuid.uuid4(), "aspect": each, "notes": state["notes"]})
        for each in ("tone", "facts", "law", "cost")
    ],
)
builder.add_node("write", writing).add_node(reply).add_edge("review", "write").add_edge("write", "reply")
graph = builder.compile(checkpointer=InMemorySaver(), store=InMemoryStore())

if __name__ == "__main__":
    config = {"configurable": {"thread_id": str(uuid.uuid4()), "user": "ann"}, "metadata": {"session": SESSION}}
    print(graph.invoke({"question": "Where is my refund?"}, config)["answer"])
