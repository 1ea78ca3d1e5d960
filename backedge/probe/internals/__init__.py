"""Every use of LangGraph's and LangChain's private API in the program's interpreter.

`tests/probe/test_internals.py` checks it directly. The tests of forks and of replay cover what needs a whole run.
"""

from collections.abc import Mapping
from typing import Any

from langgraph._internal._typing import MISSING
from langgraph.channels.base import BaseChannel
from langgraph.pregel import Pregel

Graph = Pregel[Any, Any, Any, Any]


def restored(channel: BaseChannel[Any, Any, Any], values: Mapping[str, Any], name: str) -> BaseChannel[Any, Any, Any]:
    return channel.from_checkpoint(values.get(name, MISSING))


def branches_of(graph: object) -> Mapping[str, Mapping[str, Any]]:
    """Returns each node's conditional edges by name. An entrypoint has none."""
    return getattr(getattr(graph, "builder", None), "branches", {})
