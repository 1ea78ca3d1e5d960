"""What the programs here print about themselves. It runs on any supported LangGraph, and imports no Backedge."""

import json
import re
from collections import Counter
from pathlib import Path

_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{32}\b|0x[0-9a-f]+")


def text_of(value):
    """Sets and dicts are written in a fixed order."""
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{key}: {text_of(item)}" for key, item in value.items())) + "}"
    if isinstance(value, set):
        return "{" + ", ".join(sorted(map(text_of, value))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(text_of, value)) + "]"
    # These classes gain fields from one release to the next.
    if hasattr(value, "content"):
        return text_of([value.type, value.content, value.id])
    return text_of([value.value, value.id]) if type(value).__name__ == "Interrupt" else repr(value)


def checkpoints_of(saver):
    """By id: each checkpoint's place, values and writes."""
    found = {}
    for saved in saver.list(None):
        writes = sorted(f"{task} {channel} {text_of(value)}" for task, channel, value in saved.pending_writes)
        found[saved.checkpoint["id"]] = {
            "ns": saved.config["configurable"]["checkpoint_ns"],
            "parent": saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"],
            "step": [saved.metadata["step"], saved.metadata["source"]],
            "values": text_of(saved.checkpoint["channel_values"]),
            "writes": writes,
        }
    return found


def without_ids(report):
    """What two launches of one program must agree on."""
    checkpoints = [
        {**each, "writes": sorted(_ID.sub("ID", w) for w in each["writes"])} for each in report["own"].values()
    ]
    return _ID.sub("ID", report["result"]), Counter(_ID.sub("ID", json.dumps(each)) for each in checkpoints)


def report(path, cases):
    """Writes, for each (name, result, saver), the result and what the program's own checkpointer holds."""
    found = {name: {"result": text_of(result), "own": checkpoints_of(saver)} for name, result, saver in cases}
    Path(path).write_text(json.dumps(found))
