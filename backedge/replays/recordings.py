"""Opens the recording that the user named, and checks what they ask of it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import ThreadQuery
from backedge.replays.commands import oldest_first
from backedge.replays.keys import own_keys
from backedge.replays.policy import Policy
from backedge.replays.recorded import calls_in, check_recorded, check_undamaged
from backedge.sources.address import names_a_file, open_database
from backedge.sources.base import all_threads
from backedge.sources.lookup import find_thread, look_up


@contextmanager
def open_recording(name: str, db: str | None = None, thread_id: str | None = None) -> Iterator[list[History]]:
    """Yields the threads that a thread's name or a file stands for, oldest first."""
    is_file = db is None and names_a_file(name)
    with closing(open_database(name if is_file else db)) as source:
        if is_file and thread_id is None:
            ids = [thread.id for thread in all_threads(source, ThreadQuery())]
        elif is_file and thread_id is not None:
            ids = [find_thread(source, thread_id)]
        elif found := look_up(source, name):
            ids = [found]
        else:
            raise BackedgeError(f"{name} is no file, and no thread of {source.label}. `backedge threads` lists those.")
        histories = oldest_first([History.open(source, each) for each in ids])
        if not histories:
            raise BackedgeError(f"{name} holds no thread.")
        for history in histories:
            check_undamaged(history)
            check_recorded(history)
        yield histories


def policy_for(
    recorded: Sequence[History], *, live: bool, rerun: Iterable[str], open_ports: Iterable[int] = ()
) -> Policy:
    """Returns a replay's policy. A misspelled name in `rerun` is refused, as it would rerun nothing and pass."""
    names = frozenset(rerun)
    calls = [each.call for history in recorded if names for each in calls_in(history, history.line, with_failures=True)]
    nodes = {node for history in recorded for nodes in history.timeline.started.values() for node in nodes}
    for name in sorted(names - nodes):
        if not any(map(Policy(rerun=frozenset([name])).names, calls)):
            known = ", ".join(
                sorted({call.name for call in calls if call.kind == "tool"} | {call.node for call in calls})
            )
            raise BackedgeError(
                f"The recording has no tool or node {name!r} to run again. It has: {known or 'no call'}."
            )
    ports = tuple(open_ports)
    secrets = {} if live or names or ports else own_keys(recorded)
    return Policy(verifies=True, live=live, rerun=names, open_ports=ports, secrets=secrets)
