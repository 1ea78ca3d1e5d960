"""Opens a source and a driver for what the user named. Both front ends start here."""

from dataclasses import dataclass

from backedge.debugger.debugger import Answerer
from backedge.model.protocol import Driver, Program
from backedge.project.showcase import Showcase
from backedge.sources.base import Source


@dataclass(frozen=True)
class Session:
    source: Source
    driver: Driver | None = None
    program: Program | None = None
    showcase: Showcase | None = None
    command: tuple[str, ...] = ()
    """The command that is watched, where the driver has no program to load."""
    answerer: Answerer | None = None
    """The recording that the command's calls are answered from."""

    def close(self) -> None:
        if self.driver:
            self.driver.close()
        self.source.close()
