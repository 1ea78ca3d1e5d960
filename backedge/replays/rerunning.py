"""A command that is to run again, with the recorded threads that will answer its calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import masks
from backedge.model.building import unpack_call
from backedge.model.verdicts import Asked, Asking, Verdict
from backedge.replays.branching import Reusable
from backedge.replays.commands import Original, Pairing, with_siblings
from backedge.replays.policy import Policy
from backedge.replays.recorded import check_recorded
from backedge.sources.base import Source


@dataclass(frozen=True)
class RecordedCommand:
    """A command line, and the threads that one start of it made."""

    command: tuple[str, ...]
    originals: tuple[Original, ...]
    folder: str = ""
    """Where the command is started; by default, in the working folder."""

    @classmethod
    def of(cls, history: History) -> "RecordedCommand":
        """Reads the command that made a thread. A thread may come from anyone, so ask the user before running it."""
        check_recorded(history)
        assert history.launch
        try:
            masks.refuse_mask(history.launch.command)
        except BackedgeError as error:
            raise BackedgeError(
                "The command held a secret, which was not stored. Run `backedge replay --live` with it."
            ) from error
        originals = tuple(Original.read(each, with_failures=False) for each in with_siblings(history))
        return cls(history.launch.command, originals, history.launch.folder)

    @property
    def reusable(self) -> Reusable:
        return Reusable(tuple(call for each in self.originals for call in each.reusable.calls))

    def afresh_from(self, thread_id: str, checkpoint_id: str, policy: Policy) -> Policy:
        """Returns a policy that also makes every call of one thread from a checkpoint on."""
        original = next(each for each in self.originals if each.thread_id == thread_id)
        return original.reusable.all_again(policy, checkpoint_id)


class UpToModel(Pairing):
    """Answers a command's calls until it asks one model, and leaves that call waiting."""

    def __init__(self, originals: Sequence[Original], source: Source, policy: Policy, *, model: str) -> None:
        super().__init__(originals, source, policy)
        self._model = model
        self.run_id = ""
        """The run that waits for the model, once there is one."""

    @property
    def asking(self) -> Asking:
        """Leaves the network open, since a trial must reach the model."""
        return replace(super().asking, is_guarded=False)

    def decide(self, asked: Asked) -> Verdict | None:
        call = unpack_call(asked.call)
        if not self.run_id and (call.kind, call.name) == ("model", self._model):
            self.run_id = asked.run_id
        return None if self.run_id else super().decide(asked)
