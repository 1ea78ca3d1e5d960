"""The program that the driver has loaded, and whether its files have changed since."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from backedge.debugger.view import Loading, Notice
from backedge.model import GraphInfo
from backedge.protocol import Event, Loaded, LoadFailed, Output, Program

_OUTPUT_LINES = 200


class Code:
    def __init__(self, program: Program | None, notify: Callable[[Notice], None]) -> None:
        self.program = program
        self.graph: GraphInfo | None = None
        self.loading = Loading("loading" if program else "none")
        self.output: deque[str] = deque(maxlen=_OUTPUT_LINES)
        self._notify = notify
        self._files: Mapping[str, int] = {}
        self._noticed: set[str] = set()

    def hear(self, event: Event) -> None:
        match event:
            case Loaded(program, graph, notices, files):
                self.program, self.graph, self._files = program, graph, files
                self.loading = Loading("ready")
                for notice in notices:
                    if notice not in self._noticed:
                        self._noticed.add(notice)
                        self._notify(Notice(notice, "warning"))
            case LoadFailed(message, choices):
                self.loading = Loading("failed", message, choices, self.loading.stale)
            case Output(text) if lines := [line for line in text.splitlines() if line.strip()]:
                self.output.extend(lines)
                if self.loading.state == "loading":
                    self.loading = replace(self.loading, message=lines[-1])

    def check_files(self) -> bool:
        """Says whether the source has just become stale."""
        if self.loading.stale or all(_changed_at(path) == at for path, at in self._files.items()):
            return False
        self.loading = replace(self.loading, stale=True)
        return True


def _changed_at(path: str) -> int | None:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return None
