"""Digests a hosted graph's tools before a fork, so that its dialog can say which of them have changed."""

import gc
from collections import defaultdict

from langchain_core.tools import BaseTool

from backedge.model.protocol import DigestTools, Reply
from backedge.probe.digests.reading import peek
from backedge.probe.intercept.basis import of_tool


def digest_tools(command: DigestTools) -> Reply:
    """Leaves out a tool that has yet to be built, and a name that several different tools have."""
    found = defaultdict[str, list[dict[str, str]]](list)
    for tool in (each for each in gc.get_objects() if BaseTool in type(each).__mro__):
        if (name := vars(tool).get("name")) in command.names:
            found[name].append(
                {key: each if isinstance(each, str) else each() for key, each in of_tool(peek(tool)).items()}
            )
    return Reply(command.ticket, bases={name: one for name, (one, *rest) in found.items() if rest == [one] * len(rest)})
