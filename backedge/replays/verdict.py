"""Gives the verdict on one replayed thread: same, diverged, or incomplete."""

from collections.abc import Sequence
from dataclasses import replace

from backedge.history.timeline import Line
from backedge.model import ABSENT, Checkpoint, Value
from backedge.model.verdicts import Blocked
from backedge.model.wording import headline
from backedge.replays.compare import DivergenceSearch, Side
from backedge.replays.recorded import why_cut
from backedge.replays.results import Divergence, Replayed, Unchecked
from backedge.replays.tape import Tape


def verdict_on(recorded: Side, new: Side, tape: Tape, blocked: Sequence[Blocked]) -> Replayed:
    """Compares two threads. `blocked` is what was stopped in the new one, or outside any run."""
    search = DivergenceSearch(recorded, new, tape, [each for each in blocked if each.thread_id])
    divergence, unchecked = search.result()
    if cut := why_cut(*recorded):
        steps = sum(each.entry.kind == "loop" and not each.entry.ns for each in recorded.work)
        why = f"It is cut, and only its first {steps:,} steps were compared. {cut} Record the run again."
        unchecked.append(Unchecked("the recording", why))
    last = next((each for each in reversed(new.work) if not each.entry.ns), None)
    state = new.history.step(last).values if last else {}
    result = unless_spoilt(recorded, divergence, tape, blocked, unchecked)
    return replace(result, masked=result.masked + search.masked, state=state)


def unless_spoilt(
    side: Side,
    divergence: Divergence | None,
    tape: Tape | None,
    blocked: Sequence[Blocked] = (),
    unchecked: Sequence[Unchecked] = (),
) -> Replayed:
    """Returns the result for a thread. A difference that the replay itself may have caused is no divergence."""
    causes = [Unchecked(each.what or "the program", each.message) for each in blocked if not each.thread_id]
    # A request that differs in its own words does so whatever secret the program holds.
    is_plain = divergence and divergence.kind == "call" and "<masked" not in divergence.message
    for name in sorted(tape.given_masks) if tape and not is_plain else ():
        why = "The program was given its mask in place of this secret. Record it with `--keep-secrets`."
        causes.append(Unchecked(name, why))
    if divergence and causes:
        causes[-1] = replace(causes[-1], why=f"{causes[-1].why}\nThat may be why the run differs. {divergence}")
        divergence, unchecked = None, [*unchecked, *causes]
    name = headline(first_input(Side(side.history, inputs_in(side.work) or side.work)))
    result = Replayed(side.history.thread_id, name, divergence, tuple(dict.fromkeys(unchecked)))
    if tape is None:
        return result
    counts = tape.counts
    return replace(result, reused=counts.reused, live=counts.live, masked=counts.masked, ran_again=(*counts.ran_again,))


def of_whole_thread(message: str) -> Divergence:
    """Returns a difference that is at no node or step."""
    return Divergence("route", None, (), None, message)


def first_input(side: Side) -> Value:
    """Returns the input with which some work began or, if it went on from an earlier state, that state."""
    checkpoint = side.history.checkpoint(side.work[0].entry) if side.work else Checkpoint()
    return dict(checkpoint.values) if checkpoint.input is ABSENT else checkpoint.input


def inputs_in(work: Line) -> Line:
    return tuple(each for each in work if each.entry.kind == "input" and not each.entry.ns)
