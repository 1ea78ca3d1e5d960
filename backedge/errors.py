"""The errors that users read."""

import traceback
from collections.abc import Sequence


class BackedgeError(Exception):
    """Bad usage or input. The message names the cause and the fix, and is shown with no traceback."""


class AmbiguousTargetError(BackedgeError):
    """A target names no single graph."""

    def __init__(self, problem: str, choices: Sequence[str]) -> None:
        super().__init__("\n  ".join([f"{problem} Choose one:", *choices]))
        self.choices = tuple(choices)


def internal_error(error: Exception) -> str:
    """Describes a fault of the probe, briefly enough for a notice."""
    return f"Internal error, please report it:\n{''.join(traceback.format_exception(error, limit=-2))}"
