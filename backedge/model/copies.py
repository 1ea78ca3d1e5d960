"""The copy that a fork of another program's thread goes to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Copy:
    """Another program's thread under a new id."""

    thread_id: str
    original_id: str
    is_in_store: bool
    """Whether the copy is in Backedge's own store. A server's thread is copied on the server."""

    def __str__(self) -> str:
        place = "in Backedge's store" if self.is_in_store else "on the server"
        finding = " `backedge threads` lists it." if self.is_in_store else ""
        return (
            f"Thread {self.original_id} is another program's, and stays as it is. The fork goes to a copy {place}: "
            f"--thread {self.thread_id} opens that.{finding} --write would change the real thread."
        )
