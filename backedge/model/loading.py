"""How far a session's code has loaded."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Loading:
    """The state of the code that a session runs."""

    state: Literal["none", "loading", "ready", "failed"] = "none"
    """`none` where there is no code to load."""
    message: str = ""
    """While loading, the last line of output. After a failure, why; an earlier load may still be in use."""
    choices: tuple[str, ...] = ()
    """The targets to choose from, where the one that was given names no single graph."""
    stale: bool = False
    """The user's source has changed since it was last loaded or tried."""
    siblings: tuple[str, ...] = ()
    """The targets of all the graphs beside the loaded one, where there are several."""
    python: str = ""
    badges: tuple[str, ...] = ()
