"""The program that the driver has loaded, and whether its files have changed since."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from backedge.model import GraphInfo
from backedge.model.protocol import Event, Loaded, LoadFailed, Output, Program, Remark
from backedge.model.wording import node_list
from backedge.tui.state.view import Loading, Notice

_OUTPUT_LINES = 200


class Code:
    def __init__(self, program: Program | None, notify: Callable[[Notice], None]) -> None:
        self.program = program
        self.graph: GraphInfo | None = None
        self.loading = Loading("loading" if program else "none")
        self.output: deque[str] = deque(maxlen=_OUTPUT_LINES)
        self._notify = notify
        self._files: Mapping[str, int | None] = {}
        self._noticed: set[str] = set()
        self._is_running = False
        """Whether a runner holds the code that last loaded."""
        self._tried: Mapping[str, int | None] | None = None
        """While the same program loads again, its files as they were when that began."""

    def begin_loading(self, program: Program) -> None:
        self.loading = replace(self.loading, state="loading", message="")
        again = program == self.program and self._is_running
        self._tried = {path: _changed_at(path) for path in self._files} if again else None

    def hear(self, event: Event) -> None:
        match event:
            case Loaded(program, graph, notices, files):
                if self._tried is not None and self.graph:
                    self._notify(Notice(_what_is_new(self.graph, graph)))
                self.program, self.graph, self._files, self._tried = program, graph, files, None
                self.loading, self._is_running = (
                    Loading("ready", siblings=event.siblings, python=event.python, badges=event.badges),
                    True,
                )
                self._warn_once(notices)
            case LoadFailed(message, choices) if self._tried is not None:
                # These files have had their try, and are stale again only once they change again.
                self._files, self._tried = self._tried, None
                self.loading = Loading("failed", message, choices)
                cause = message.strip().rpartition("\n")[2]
                self._notify(Notice(f"The reload failed, and the old code still runs.\n{cause}", "error"))
            case LoadFailed(message, choices) if self.loading.state != "loading":
                # Nobody asked for this load: a stop or a crash ended the runner, and the old code went with it.
                self.loading = Loading("failed", message, choices, stale=self.graph is not None)
                self._is_running = False
            case LoadFailed(message, choices):
                self.loading = Loading("failed", message, choices, self.loading.stale)
            case Remark(text):
                self._warn_once([text])
            case Output(text) if lines := [line for line in text.splitlines() if line.strip()]:
                self.output.extend(lines)
                if self.loading.state == "loading":
                    self.loading = replace(self.loading, message=lines[-1])

    def _warn_once(self, warnings: Sequence[str]) -> None:
        if new := [warning for warning in warnings if warning not in self._noticed]:
            self._noticed.update(new)
            self._notify(Notice("\n".join(new), "warning"))

    def check_files(self) -> bool:
        """Says whether the source has just become stale."""
        if self.loading.stale or self.loading.state == "loading":
            return False
        if all(_changed_at(path) == at for path, at in self._files.items()):
            return False
        self.loading = replace(self.loading, stale=True)
        return True


def _what_is_new(old: GraphInfo, new: GraphInfo) -> str:
    nodes = {
        "New": [node for node in new.nodes if node not in old.nodes],
        "Gone": [node for node in old.nodes if node not in new.nodes],
    }
    return " ".join(["Reloaded.", *(f"{word}: {node_list(names)}." for word, names in nodes.items() if names)])


def _changed_at(path: str) -> int | None:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return None
