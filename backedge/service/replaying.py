"""Runs a graph or a command again, with its calls answered from a recording. `replays` has the rules."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from backedge.drivers.watch import Rerun, WatchDriver
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import Call, Ending
from backedge.model.protocol import Action, Output
from backedge.model.verdicts import Trial
from backedge.replays.commands import Original, Pairing, with_siblings
from backedge.replays.hosted import Replayer, id_for_replay
from backedge.replays.policy import Policy
from backedge.replays.rerunning import RecordedCommand, UpToModel
from backedge.replays.results import Replayed
from backedge.replays.tape import Tape
from backedge.service.confining import Confinement
from backedge.service.session import News, Session
from backedge.service.watching import run_to_exit, why_nothing_ran
from backedge.sources.address import open_database, prepare, scratch_store
from backedge.sources.base import Source, closed_on_failure

if TYPE_CHECKING:
    from backedge.drivers.sandbox.sandbox import Sandbox

_Pairing = TypeVar("_Pairing", bound=Pairing)
_POLL_SECONDS = 0.1
_KEPT_OUTPUT = 1_000


def replay_graph(
    recorded: Sequence[History], session: Session, policy: Policy, on_output: Callable[[str], object]
) -> Iterator[Replayed]:
    """Replays each thread on a session's graph, and closes the session.

    The user must have named that graph and its settings. Those that a recording names are not to be trusted.
    """

    def finish(thread_id: str, action: Action, tape: Tape, most_steps: int | None) -> Ending:
        run = session.wait(session.control.launch(thread_id, action, tape=tape, most_steps=most_steps))
        assert run.ending, "nothing holds a replay"
        return run.ending

    with closing(session):
        try:
            session.load(on_output)
        except BackedgeError as error:
            causes = (each.message for each in session.state.blocked[:1])
            raise BackedgeError("\n".join([str(error), *causes])) from error
        for history in recorded:
            new = session.threads.create(id_for_replay(history, session.source))
            replayer = Replayer(history, new, policy, partial(finish, new.thread_id))
            replayer.run()
            yield replayer.result(session.state.blocked)


def replay_command(
    recorded: Sequence[History],
    command: Sequence[str],
    confinement: Confinement,
    tell: Callable[[str], object],
    *,
    is_whole: bool = False,
    stdout: int | None = None,
    keeps_secrets: bool = False,
) -> Iterator[Replayed]:
    """Runs a command on this process's terminal, and compares its threads with the recorded ones.

    Unless the recording `is_whole`, it is one thread, and the command's other runs are answered from its siblings.
    `tell` is given what the user should know beside the results. `stdout` is a descriptor for the command's output.
    """
    histories = recorded if is_whole else with_siblings(recorded[0])
    again = RecordedCommand(tuple(command), tuple(Original.read(each, with_failures=True) for each in histories))
    policy, variables, sandbox = confinement.policy, confinement.variables(histories), confinement.sandbox
    session, pairing = _open_rerun(
        again,
        policy,
        Pairing,
        inherit=True,
        variables=variables,
        sandbox=sandbox,
        stdout=stdout,
        keeps_secrets=keeps_secrets,
    )
    with closing(session):
        status = run_to_exit(session, tell)
        blocked, has_run = [*session.state.blocked, *pairing.outside.changes()], any(session.control.newest_runs())
        for message in dict.fromkeys(each.message for each in blocked if each.thread_id is None):
            tell(message)
        if status and not has_run:
            raise BackedgeError(
                f"The command failed with status {status} before it ran a graph, so nothing was replayed."
            )
        if status:
            tell(f"the command ended with status {status}.")
        if not has_run:
            tell(why_nothing_ran(session))
        yield from pairing.results([each.thread_id for each in recorded], blocked, is_whole=is_whole)


def rerun_session(recorded: RecordedCommand, policy: Policy, *, hold: bool = False) -> Session:
    """Opens a session on a recorded command, to debug it. Its runs are new threads of Backedge's own store."""
    session, _ = _open_rerun(recorded, policy, Pairing, hold=hold)
    return session


class CommandTrials:
    """Sends edited calls through a recorded program's own model. The first starts the program, and nothing is kept."""

    def __init__(self, recorded: RecordedCommand, model: str) -> None:
        self._lock = threading.Lock()
        self._output, self._is_started = "", False
        with ExitStack() as stack:
            db = stack.enter_context(scratch_store())
            policy, pair = Policy(verifies=True, live=False), partial(UpToModel, model=model)
            self._session, self._pairing = _open_rerun(recorded, policy, pair, db=db)
            stack.callback(self._session.close)
            self._resources = stack.pop_all()

    def send(self, trial: Trial) -> Call:
        """Sends a trial, and waits for the model's reply."""
        with self._lock:
            if not self._is_started:
                self._is_started = True
                self._session.start(hear=self._keep_output)
            self._wait(lambda: self._pairing.run_id, f"The command ended before it called {trial.recorded_model}.")
            future = self._session.control.try_call(trial, self._pairing.run_id)
            self._wait(future.done, "The command ended before the model replied.")
        if future.cancelled() or (call := future.result().call) is None:
            raise BackedgeError("It was called off." if future.cancelled() else future.result().error)
        return call

    def close(self) -> None:
        """Ends the program. Any thread may call this."""
        self._resources.close()

    def _keep_output(self, news: News) -> None:
        if isinstance(news, Output):
            self._output = (self._output + news.text)[-_KEPT_OUTPUT:]

    def _wait(self, holds: Callable[[], object], if_ended: str) -> None:
        session = self._session
        session.wait_until(lambda: holds() or session.state.exit_status is not None, every=_POLL_SECONDS)
        if not holds():
            last_line = self._output.strip().rpartition("\n")[2]
            raise BackedgeError(f"{if_ended}\n{last_line}".strip())


def _open_rerun(
    recorded: RecordedCommand,
    policy: Policy,
    pair: Callable[[Sequence[Original], Source, Policy], _Pairing],
    *,
    db: str | None = None,
    hold: bool = False,
    inherit: bool = False,
    variables: Mapping[str, str] | None = None,
    sandbox: "Sandbox | None" = None,
    stdout: int | None = None,
    keeps_secrets: bool = False,
) -> tuple[Session, _Pairing]:
    """Opens a session on a command, with the pairing that answers its calls."""
    address = prepare(db)
    with closed_on_failure(open_database(address)) as source:
        pairing = pair(recorded.originals, source, policy)
        rerun = Rerun(pairing.asking, variables or {}, recorded.folder, stdout, sandbox)
        driver = WatchDriver(
            recorded.command, address, hold=hold, inherit=inherit, rerun=rerun, keeps_secrets=keeps_secrets
        )
    return Session(source, driver, command=recorded.command, answerer=pairing), pairing
