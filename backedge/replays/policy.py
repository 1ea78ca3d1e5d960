"""Which calls of a run may be made, and which must be."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from backedge.model import Answer, Call, masks
from backedge.model.values import fingerprint
from backedge.model.verdicts import ANSWERS, CAN_BE_OVERRULED, CHECKSUMS, PYTHON, THROUGH_THE_GRAPH, Asking

ASKED_FOR = "it was to be made again"


@dataclass(frozen=True)
class Policy:
    """What the user has allowed a run that is answered from a recording."""

    verifies: bool = False
    """The run is held against the recording. Otherwise it is a new branch, which only saves what it can."""
    live: bool = True
    """A call with no recorded answer is made. Otherwise it ends the run."""
    rerun: frozenset[str] = frozenset()
    """The calls to make again, with all that they call: by id, or by the name of their tool or node."""
    kept: frozenset[str] = frozenset()
    """The tools whose recorded results stand, even if the tools have changed."""
    checked: Mapping[str, str] = field(default_factory=dict)
    """By name, how each tool was found to have changed before the run, or nothing if it had not. A changed one runs."""
    replacements: Mapping[str, Answer] = field(default_factory=dict)
    """Answers that a person has given, by the id of the recorded call."""
    open_ports: tuple[int, ...] = ()
    is_sandboxed: bool = False
    """The program runs in a sandbox that has proved itself, so whatever it runs has no side effect."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By name, the secrets to put back into answers. Only a run from which nothing goes out is given any."""

    @property
    def asking(self) -> Asking:
        return Asking(is_guarded=self.verifies, keeps_data=self.verifies)

    def names(self, call: Call) -> bool:
        if not self.rerun:
            return False
        paths = ("/".join(call.replay.path[:length]) for length in range(2, len(call.replay.path) + 1))
        return not self.rerun.isdisjoint([call.id, *call.replay.within, call.name, *call.replay.path, *paths])

    def why_not_reusable(self, recorded: Call, *, streams: bool = True) -> str:
        """Returns nothing for a call whose answer can stand in for it."""
        answer, must_run = recorded.replay.answer, recorded.replay.must_run
        must_run = "" if recorded.name in self.kept and must_run in CAN_BE_OVERRULED else must_run
        if must_run or answer is None:
            return must_run or "its answer was not recorded"
        if not (self.verifies or answer.complete or answer.questions or (streams and (answer.chunks or answer.value))):
            return "it did not finish"
        # A call that is made later would be sent the mask.
        if (self.live or self.rerun) and recorded.name not in self.kept and masks_in_answer(answer):
            return "its answer held a secret"
        return ""

    def what_changed(self, recorded: Call, basis: Mapping[str, str]) -> str:
        """Says why a tool that now has this basis may give another result. In doubt, it has changed."""
        old = {key: digest for key, digest in recorded.replay.basis.items() if key != CHECKSUMS}
        if recorded.name in self.kept:
            old = {key: old[key] for key in old.keys() & {ANSWERS}}
        elif change := recorded.kind == "tool" and self.checked.get(recorded.name):
            return change
        elif old and old.get(PYTHON) != basis.get(PYTHON):
            return f"it was recorded under {f'Python {old[PYTHON]}' if PYTHON in old else 'an earlier release'}"
        return next((f"its {key} changed" for key, digest in old.items() if digest != basis.get(key)), "")

    def may_run_changed(self, tool: Call) -> bool:
        """Says whether a recorded tool that has changed may run although the user has not named it."""
        return not self.verifies or self.is_sandboxed or tool.replay.must_run in THROUGH_THE_GRAPH


def masks_in_answer(answer: Answer) -> set[str]:
    return masks.masks_in(fingerprint(answer.value) + fingerprint(answer.chunks))
