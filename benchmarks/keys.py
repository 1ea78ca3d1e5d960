"""How long a key takes to reach the screen on an agent of 200 messages."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import BACKEDGE, HERE, LEFT, RIGHT, SIZE, press, seconds, whole_process

TURNS, LIMIT = 50, 0.025
UP, DOWN = "\x1b[A", "\x1b[B"
ANSWER = """## Stock in depot {depot}

The count is **{depot}00 pallets**, which agrees with the `ledger` of last week. Nothing is on its way there.

- Oak and elm stand in the north aisle, where the roof has been mended.
- Ash is counted apart, since half of it is promised to the harbour.
"""


def record():
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelCallLimitMiddleware, PIIMiddleware, TodoListMiddleware
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver

    from backedge.examples.scripted import ScriptedModel, call

    @tool
    def stock(depot: int) -> dict:
        """Count the pallets in a depot."""
        return {"depot": depot, "aisles": [{"aisle": number, "pallets": depot * number} for number in range(10)]}

    def script(messages):
        depot = sum(each.type == "human" for each in messages)
        return ANSWER.format(depot=depot) if messages[-1].type == "tool" else [call("stock", depot=depot)]

    middleware = [TodoListMiddleware(), ModelCallLimitMiddleware(run_limit=50), PIIMiddleware("email")]
    agent = create_agent(ScriptedModel(script=script), [stock], middleware=middleware, checkpointer=InMemorySaver())
    for depot in range(1, TURNS + 1):
        agent.invoke({"messages": [("user", f"How many in depot {depot}?")]}, {"configurable": {"thread_id": "t"}})


def bare_screen():
    """The baseline: Textual alone, which draws a screenful of other plain text at each key."""
    from textual.app import App
    from textual.widgets import Static

    class Bare(App):
        count = 0

        def compose(self):
            yield Static("History")

        def on_key(self):
            self.count += 1
            lines = [f"{self.count + row} {'text ' * 15}" for row in range(self.size.height - 1)]
            self.query_one(Static).update("\n".join([*lines, "History"]))

    Bare().run()


def _latency(terminal, keys):
    """Each of these keys moves the history, whose title is among the last things drawn."""
    return median(press(terminal, key, "History") for key in keys)


def agent_keys():
    from support.terminal import Terminal

    with tempfile.TemporaryDirectory() as folder:
        db, this = Path(folder, "agent.db"), [sys.executable, HERE / "keys.py"]
        whole_process(*BACKEDGE, "record", "--out", db, "--", *this, "record")
        for size in (SIZE, (80, 24)):
            with Terminal(size=size, command=[*this, "bare_screen"]) as bare:
                bare.expect("History")
                baseline = _latency(bare, [LEFT] * 80)
            with Terminal("open", str(db), "--thread", "t", size=size) as terminal:
                terminal.expect(f"{TURNS}00 pallets")
                for name, keys in (("← →", [LEFT] * 40 + [RIGHT] * 40), ("↑ ↓", [UP] * 40 + [DOWN] * 40)):
                    taken = _latency(terminal, keys)
                    work = f"Key to frame, an agent of 200 messages, {name}, {size[0]}×{size[1]}"
                    figures = seconds(taken), seconds(baseline), f"{taken / baseline:.2f}×"
                    yield work, *figures, f"≤ {seconds(LIMIT)}", "met" if taken <= LIMIT else "missed"


if __name__ == "__main__":
    globals()[sys.argv[1]]()
