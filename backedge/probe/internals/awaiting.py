"""Reads what an asyncio task is waiting for, which has no public name before Python 3.14."""

import asyncio
from typing import Any


def awaited_tasks(task: "asyncio.Task[Any]") -> "list[asyncio.Task[Any]]":
    """Returns the unfinished tasks that it awaits, directly or through `gather`."""
    waiter = getattr(task, "_fut_waiter", None)
    return [
        each for each in getattr(waiter, "_children", [waiter]) if isinstance(each, asyncio.Task) and not each.done()
    ]
