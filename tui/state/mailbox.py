"""The one thread on which the session and the cursor live, so that neither they nor the screen need a lock."""

import contextvars
import functools
import queue
import threading
import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

Job = Callable[[], None]


class Mailbox:
    """A thread that does posted jobs in order, in batches."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._jobs: queue.SimpleQueue[tuple[Job, bool]] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._asked = threading.Event()
        self._closed = False
        self.last_intent = 0.0
        """When the user last asked for something, by `time.monotonic`."""

    def start(self, after_jobs: Callable[[bool], float]) -> None:
        """`after_jobs` runs after each batch, is told if the user asked for any of it, and says how long to wait."""
        # Textual finds the app of a widget that is being removed only by a context variable.
        work = functools.partial(contextvars.copy_context().run, self._work, after_jobs)
        self._thread = threading.Thread(target=work, name="debugger", daemon=True)
        self._thread.start()

    def post(self, job: Job, *, by_user: bool = False) -> None:
        self._jobs.put((job, by_user))
        if by_user:
            self._asked.set()

    def wake(self, *, by_user: bool = False) -> None:
        self.post(lambda: None, by_user=by_user)

    def sleep(self, seconds: float) -> None:
        """Lets jobs pile up, to be done in one batch. One from the user ends the wait."""
        self._asked.wait(seconds)

    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def close(self) -> None:
        self._closed = True
        self.wake(by_user=True)
        if self._thread and not self.is_current():
            self._thread.join(timeout=2)

    def _work(self, after_jobs: Callable[[bool], float]) -> None:
        timeout = 0.0
        while True:
            batch = self._take(timeout)
            for job, _ in batch:
                self._guarded(job)
            if self._closed:
                return
            if by_user := any(by_user for _, by_user in batch):
                self.last_intent = time.monotonic()
            timeout = self._guarded(functools.partial(after_jobs, by_user), otherwise=0.5)

    def _take(self, timeout: float) -> list[tuple[Job, bool]]:
        try:
            first = self._jobs.get(timeout=max(timeout, 0))
        except queue.Empty:
            return []
        self._asked.clear()
        return [first, *(self._jobs.get() for _ in range(self._jobs.qsize()))]

    def _guarded(self, job: Callable[[], float | None], otherwise: float = 0.0) -> float:
        try:
            return job() or 0.0
        except Exception as error:  # The session outlives any one failure.
            if not self._closed:
                self._on_error(error)
            return otherwise


class _HasMailbox(Protocol):
    mailbox: Mailbox


_Self = TypeVar("_Self", bound=_HasMailbox)
_P = ParamSpec("_P")


def intent(method: Callable[Concatenate[_Self, _P], None]) -> Callable[Concatenate[_Self, _P], None]:
    """Any thread may call the method. It returns at once, and runs on the mailbox's thread."""

    @functools.wraps(method)
    def post(self: _Self, /, *args: _P.args, **kwargs: _P.kwargs) -> None:
        job = functools.partial(method, self, *args, **kwargs)
        if self.mailbox.is_current():
            job()
        else:
            self.mailbox.post(job, by_user=True)

    return post
