"""Tells the checkpointers and stores that keep a program's data from those that do not."""

_LEFT_ALONE = (
    *("langgraph.checkpoint.memory", "langgraph.store.memory"),
    *("langgraph_api", "langgraph_runtime", "backedge.store"),
)
"""What these hold ends with the process, or is a server's or Backedge's own."""


def is_durable(kind: type) -> bool:
    """Says whether what a checkpointer or store of this class holds may outlive its process."""
    return not any(base.__module__.startswith(_LEFT_ALONE) for base in kind.__mro__)
