"""What the screen does as it opens. The command line imports this, so it stays free of Textual."""

from dataclasses import dataclass
from typing import Any

from backedge.model import ABSENT
from backedge.model.protocol import Breakpoint


@dataclass(frozen=True)
class Opening:
    thread_id: str | None = None
    """A thread to open. It may be new."""
    input: Any = ABSENT
    """Starts a run at once."""
    delay: float | None = None
    """Seconds to linger at each step; None for the default."""
    bad: tuple[str, ...] = ()
    """The `KEY=VALUE` entries that make a thread bad in the overview."""
    breakpoints: tuple[Breakpoint, ...] = ()
