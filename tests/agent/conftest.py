import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from backedge.agent.graph import create_graph


class Thread:
    """One conversation with the agent, on a real checkpointer."""

    def __init__(self, graph, name="one"):
        self.graph = graph
        self.config = {"configurable": {"thread_id": name}}

    def ask(self, question, **config):
        return self.graph.invoke({"question": question}, self.config | config)

    def answer(self, value):
        return self.graph.invoke(Command(resume={self.interrupt.id: value}), self.config)

    def sibling(self):
        return Thread(self.graph, "two")

    @property
    def interrupt(self):
        (pending,) = self.graph.get_state(self.config).interrupts
        return pending

    @property
    def history(self):
        return list(self.graph.get_state_history(self.config))[::-1]

    @property
    def path(self):
        return [node for snapshot in self.history for node in snapshot.next if node != "__start__"]


@pytest.fixture
def open_thread():
    return lambda **settings: Thread(create_graph(settings).copy({"checkpointer": InMemorySaver()}))


@pytest.fixture
def thread(open_thread):
    return open_thread()
