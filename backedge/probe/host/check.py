"""The process of a user's check. The project's Python runs this file by its path.

It reads a `Location` and then runs, one JSON line each, and answers each with a score or an error.
"""

import inspect
import json
import math
import numbers
import os
import runpy
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _load(place: dict[str, Any]) -> Callable[[Any], Any]:
    from backedge.errors import BackedgeError
    from backedge.model.location import Location
    from backedge.probe.host.environment import import_module

    function: Callable[[Any], Any] | None = getattr(import_module(Location(**place)), place["name"], None)
    if not callable(function):
        raise BackedgeError(f"{place['module']} has no function {place['name']!r}.")
    return function


def _score(check: Callable[[Any], Any], fields: dict[str, Any]) -> float:
    from backedge.errors import BackedgeError
    from backedge.model.stored_run import StoredRun, ToolUse

    fields["tool_calls"] = [ToolUse(*each) for each in fields["tool_calls"]]
    try:
        result = check(StoredRun(**fields))
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
    except AssertionError:
        return 0
    if result is None or isinstance(result, str | bytes | dict | tuple):  # "no" and (False, "why") would pass.
        raise BackedgeError(f"It returned {result!r:.80}. Return True, False or a score.")
    if isinstance(result, bool) or not isinstance(result, numbers.Real):
        return int(bool(result))
    if not math.isfinite(result):
        raise BackedgeError(f"It returned {result}, which is no score.")
    return result if isinstance(result, int) else float(result)


def _explained(error: Exception) -> str:
    from backedge.errors import BackedgeError
    from backedge.probe.usercode import is_users

    if isinstance(error, BackedgeError):
        return str(error)
    frames = [each for each in traceback.extract_tb(error.__traceback__) if is_users(each.filename)]
    return "".join(["\n", *traceback.format_list(frames), *traceback.format_exception_only(error)]).rstrip()


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
    runpy.run_path(str(here.parent / "boot" / "sitecustomize.py"))["register_backedge"]()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What the check prints must not mix with a command's JSON.
    try:
        check = _load(json.loads(requests.readline()))
        print("{}", file=replies, flush=True)
        for line in requests:
            score = _score(check, json.loads(line))
            sys.stdout.flush()
            print(json.dumps({"score": score}), file=replies, flush=True)
    except Exception as error:
        sys.stdout.flush()
        print(json.dumps({"error": _explained(error)}), file=replies, flush=True)


if __name__ == "__main__":
    main()
