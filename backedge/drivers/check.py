"""Runs a user's check in the project's own Python."""

import json
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from backedge import probe
from backedge.drivers import interpreter
from backedge.drivers.processes import GRACE_SECONDS, how_it_ended
from backedge.errors import BackedgeError
from backedge.model.location import Location
from backedge.model.stored_run import StoredRun

_SCRIPT = Path(probe.__file__).parent / "host" / "check.py"


class Check:
    """A function of the user's that scores runs."""

    def __init__(self, name: str, python: str | None = None) -> None:
        """`name` is `file.py:function` or `package.module:function`."""
        self._name, location = name, _locate(name)
        command = [interpreter.choose(python, location), str(_SCRIPT)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        try:
            self._ask(vars(location), "cannot be loaded")
        except BaseException:
            self.close()
            raise

    def score(self, run: StoredRun) -> float:
        score: float = self._ask(vars(run), f"failed on thread {run.thread_id}")["score"]
        return score

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=GRACE_SECONDS)
        self._process.kill()
        self._process.wait()

    def _ask(self, request: Mapping[str, Any], problem: str) -> Any:
        process = self._process
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=process.stdin, flush=True)
        line = process.stdout.readline()
        reply = json.loads(line) if line else {"error": f"Its process {how_it_ended(process.wait())}."}
        if "error" in reply:
            raise BackedgeError(f"The check {self._name} {problem}. {reply['error']}")
        return reply


def _locate(name: str) -> Location:
    place, _, function = name.rpartition(":")
    if not (place and function.isidentifier()):
        raise BackedgeError(f"{name!r} is not FILE:FUNCTION, such as checks.py:is_right.")
    is_file = place.endswith(".py") or "/" in place
    return Location(str(Path(place).expanduser().resolve()) if is_file else place, function, (str(Path.cwd()),))
