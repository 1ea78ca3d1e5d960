"""The bundled examples, as tests need them."""

import json
import pkgutil
import re

from langgraph.graph import StateGraph
from langgraph.store.memory import InMemoryStore

from backedge.model.values import to_json
from backedge.probe.serde import plain
from backedge.project.targets import showcase_of

SOUND = {
    "rag": ("rag", {}),
    "support": ("support", {}),
    "investigator": ("investigator", {}),
    "create_agent": ("investigator", {"create_agent": True}),
    "triage": ("triage", {}),
    "fanout": ("fanout", {}),
    "team": ("team", {}),
    "research": ("research", {}),
}
REPEATABLE = [name for name in SOUND if name != "research"]
"""Parallel subagents store their checkpoints in any order, so two runs of theirs cannot be compared row by row."""
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Example:
    def __init__(self, name, **chosen):
        name, settings = SOUND[name]
        self.target = f"example:{name}"
        self.showcase = showcase_of(self.target)
        self.settings = self.showcase.with_defaults(settings | chosen)
        self.samples = self.showcase.samples(self.settings)

    def graph(self):
        """With an empty store of its own."""
        graph = pkgutil.resolve_name(self.showcase.factory)(self.settings)
        return (graph.compile() if isinstance(graph, StateGraph) else graph).copy({"store": InMemoryStore()})

    def answers(self, asked):
        """One for each choice that the review dialog offers."""
        return [choice.answer("typed words") for choice in self.showcase.review(asked).choices]


def without_random_ids(value):
    """`add_messages` draws ids at random. Each becomes its order of appearance, so equal ids stay equal."""
    seen = {}
    text = json.dumps(to_json(plain(value)), sort_keys=True)
    return json.loads(_UUID.sub(lambda found: seen.setdefault(found[0], f"id-{len(seen)}"), text))
