"""Forks of recorded threads whose channels' versions are numbers, where those of Backedge's store are text."""

import pytest

from support.cli import backedge
from support.processes import write_graph
from support.warm import python_command
from support.watching import watching

PROGRAM = """
    from langgraph.channels import DeltaChannel
    from langgraph.checkpoint.memory import InMemorySaver

    class Counting(InMemorySaver):
        def get_next_version(self, current, channel):
            return (current or 0) + float(sys.argv[1])

    class Count(TypedDict):
        n: int
        late: Annotated[list, DeltaChannel(lambda items, writes: items + writes)]

    def add(state):
        return {"n": state["n"] + 1} | ({"late": "written"} if state["n"] == 5 else {})

    builder = StateGraph(Count).add_node(add).add_edge(START, "add")
    graph = builder.add_conditional_edges("add", lambda state: "add" if state["n"] < 12 else END).compile()
    if __name__ == "__main__":
        builder.compile(Counting() if sys.argv[1:] else None).invoke({"n": 0}, {"configurable": {"thread_id": "1"}})
"""


@pytest.mark.parametrize("counting", [[], ["0.75"]], ids=["no checkpointer", "its own numbers"])
def test_a_recorded_thread_forks(tmp_path, counting):
    """Just before a delta channel's first write, LangGraph gives that channel a version that follows no other."""
    program = write_graph(tmp_path / "app.py", PROGRAM)
    with watching(*python_command(program, *counting)) as watched:
        (run,) = watched.finish().runs
        places = {step.values.get("n"): step.id for step in watched.steps(run)}
        for forks, n in enumerate([5, 9], 1):
            backedge("trace", f"{program}:graph", "--thread", run.thread_id, "--from", places[n])
            history = watched.history(run)
            assert (len(history.timeline.branches), history.status(history.timeline.head)) == (forks + 1, "finished")
            assert watched.steps(run)[-1].values == {"n": 12, "late": ["written"]}
