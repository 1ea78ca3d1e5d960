"""A thread on which one program has run two graphs."""

import pytest

from backedge.model import END, START
from backedge.service.session import Session
from backedge.sources.address import open_database
from support.processes import write_graph
from support.screen import open_screen
from support.warm import python_command
from support.watching import watching

PROGRAM = """
    from langgraph.checkpoint.memory import InMemorySaver

    def draft(state):
        return {"log": ["draft"]}

    def audit(state):
        return {"log": ["audit"]}

    saver = InMemorySaver()
    for name, builder in zip(NAMES, [chain(first, draft), chain(audit, first)]):
        builder.compile(saver, name=name).invoke({"log": []}, {"configurable": {"thread_id": "1"}})
"""


@pytest.mark.parametrize("names", [("writer", "checker"), ("same", "same")])
async def test_each_run_is_drawn_on_its_own_graph_under_its_own_name(tmp_path, names):
    program = write_graph(tmp_path / "app.py", f"    NAMES = {names}\n{PROGRAM}")
    with watching(*python_command(program)) as watched:
        thread_id = watched.finish().runs[0].thread_id

    def drawn():
        return screen.view.graph.name, {edge.link for edge in screen.view.topology.edges}

    async with open_screen(Session(open_database(watched.db)), thread_id=thread_id) as screen:
        await screen.until(lambda view: view.step is not None)
        assert drawn() == (names[1], {(START, "audit"), ("audit", "first"), ("first", END)})
        await screen.press(*["left"] * 3)
        assert screen.view.step.nodes == ("draft",)
        assert drawn() == (names[0], {(START, "first"), ("first", "draft"), ("draft", END)})
        assert names[0] in screen.text().splitlines()[0]
