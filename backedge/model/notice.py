"""What a session tells its user."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Notice:
    """Something to tell the user once."""

    text: str
    severity: Literal["information", "warning", "error"] = "information"
