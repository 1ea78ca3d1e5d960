"""Sessions on a command that begins its own runs."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from backedge.drivers.watch import WatchDriver, why_no_runs
from backedge.model.notice import Notice
from backedge.service.session import News, Session
from backedge.sources.address import open_database, prepare


def watch_session(
    command: Sequence[str],
    db: str | None = None,
    *,
    hold: bool = False,
    inherit: bool = False,
    keeps_secrets: bool = False,
) -> Session:
    """Opens a session on a command, whose runs go to the store `db`, or by default to Backedge's own.

    `hold` holds each run before its first node. With `inherit`, the command keeps this process's terminal.
    """
    address = prepare(db)
    driver = WatchDriver(command, address, hold=hold, inherit=inherit, keeps_secrets=keeps_secrets)
    return Session(open_database(address), driver, command=tuple(command))


def run_to_exit(session: Session, tell: Callable[[str], object], hear: Callable[[News], None] = lambda _: None) -> int:
    """Runs a session's command to its end, and returns its exit status.

    Notices go to `tell` only at the end, so that they do not land in the middle of the command's output.
    """
    notices: dict[str, None] = {}

    def note(news: News) -> None:
        hear(news)
        if isinstance(news, Notice):
            notices[news.text] = None

    assert isinstance(session.driver, WatchDriver)
    may_handle_signals = threading.current_thread() is threading.main_thread()
    with _passing_signals(session.driver) if may_handle_signals else nullcontext():
        session.start(hear=note)
        session.wait_until(lambda: session.state.exit_status is not None)
    for text in notices:
        tell(text)
    return session.state.exit_status or 0


def why_nothing_ran(session: Session) -> str:
    """Explains a command that has ended with no run recorded."""
    return why_no_runs(session.state.processes)


@contextmanager
def _passing_signals(driver: WatchDriver) -> Iterator[None]:
    """Passes SIGTERM and SIGHUP on to the command. Ctrl+C is ignored, since the terminal sends that to it too."""
    handlers = {
        signal.SIGINT: lambda *_: None,
        signal.SIGTERM: lambda number, _: driver.signal(number),
        signal.SIGHUP: lambda number, _: driver.signal(number),
    }
    # A signal that is ignored, as under `nohup`, stays so for the command.
    previous = {n: signal.signal(n, handle) for n, handle in handlers.items() if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
