"""The program that the driver has loaded, as a state machine, and whether its files have changed since."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from backedge.model import GraphInfo
from backedge.model.loading import Loading
from backedge.model.notice import Notice
from backedge.model.protocol import Event, Loaded, LoadFailed, Program, Remark, Unanswerable
from backedge.model.wording import node_list


class Code:
    """The loaded program and its graph, and how far a load has come."""

    def __init__(self, program: Program | None) -> None:
        self.program = program
        self.graph: GraphInfo | None = None
        self.loading = Loading("loading" if program else "none")
        self._files: Mapping[str, int | None] = {}
        self._warned: set[str] = set()
        self._is_hosted = False
        """Whether a host still holds the code that last loaded."""
        self._reloaded_files: Mapping[str, int | None] | None = None
        """While the same program loads again, its files as they were when that began."""

    def begin_loading(self, program: Program) -> None:
        self.loading = replace(self.loading, state="loading", message="")
        again = program == self.program and self._is_hosted
        self._reloaded_files = {path: _changed_at(path) for path in self._files} if again else None

    def apply(self, event: Event) -> Iterator[Notice]:
        """Moves to the next state, and yields what the user should be told of it."""
        match event:
            case Loaded(program, graph, notices, files):
                if self._reloaded_files is not None and self.graph:
                    yield Notice(_what_is_new(self.graph, graph))
                self.program, self.graph, self._files, self._reloaded_files = program, graph, files, None
                self.loading = Loading("ready", siblings=event.siblings, python=event.python, badges=event.badges)
                self._is_hosted = True
                yield from self._new_warnings(notices)
            case LoadFailed(message, choices):
                unasked = self.loading.state != "loading"
                self.loading = replace(self.loading, state="failed", message=message, choices=choices)
                if self._reloaded_files is not None:
                    # These files have had their try, and are stale again only once they change again.
                    self._files, self._reloaded_files = self._reloaded_files, None
                    self.loading = replace(self.loading, stale=False)
                    cause = message.strip().rpartition("\n")[2]
                    yield Notice(f"The reload failed, and the old code still runs.\n{cause}", "error")
                elif unasked:  # A stop or a crash ended the host, and the old code went with it.
                    self.loading, self._is_hosted = replace(self.loading, stale=self.graph is not None), False
            case Remark(text) if not isinstance(event, Unanswerable):  # Only `record` tells of those.
                yield from self._new_warnings([text])

    def check_files(self) -> bool:
        """Says whether the source has just become stale."""
        if self.loading.stale or self.loading.state == "loading":
            return False
        if all(_changed_at(path) == at for path, at in self._files.items()):
            return False
        self.loading = replace(self.loading, stale=True)
        return True

    def _new_warnings(self, warnings: Sequence[str]) -> Iterator[Notice]:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                yield Notice(warning, "warning")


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
