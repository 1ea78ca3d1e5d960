"""Stands for a method that a command which is run again must not call."""

from collections.abc import Generator


class Skipped:
    """It takes any arguments, and its result may be awaited, since the method may have been sync or async."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __await__(self) -> Generator[None, None, None]:
        yield from ()
