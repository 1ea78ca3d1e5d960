"""What a stored thread has recorded: the work that belongs to one branch, and the calls that can answer others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.model import Call, Edited, Ending, Note, TaskRun
from backedge.model.conventions import time_of
from backedge.model.notes import DamagedNote, OwnIds
from backedge.model.verdicts import FAILED
from backedge.replays.times import Period


class DamagedError(BackedgeError):
    """A recording cannot be read as it was written, so that no verdict on it could be trusted."""


@dataclass(frozen=True, eq=False)
class RecordedCall:
    """A call, with the checkpoint that its task started from."""

    call: Call
    checkpoint_id: str


def check_recorded(history: History, since: str = "") -> None:
    if why := why_unrecorded(history, since):
        fix = "Run it again under `run`, `trace`, `exec` or `record`."
        raise BackedgeError(f"Thread {history.thread_id!r} has no recording of its calls: {why}. {fix}")


def check_undamaged(history: History) -> None:
    """Refuses a thread that has lost a checkpoint or a note. A lost value is found as it is compared."""
    outlines = history.timeline.outlines
    for index, entry in enumerate(each.entry for each in outlines.values()):
        is_joined = entry.ns or not index or entry.id in history.launches()
        if entry.parent_id and entry.parent_id not in outlines and not is_joined:
            raise damage(history, f"the checkpoint before step {entry.step:,} is missing")
        parent = outlines[entry.parent_id].entry if entry.parent_id in outlines and entry.kind == "loop" else None
        if parent and not parent.tasks and any(isinstance(each, TaskRun) for each in history.notes(parent.id)):
            raise damage(history, f"the writes of step {entry.step:,} are missing")
        if note := next((each for each in history.notes(entry.id) if isinstance(each, DamagedNote)), None):
            raise damage(history, f"a note ({note.kind}) at step {entry.step:,} cannot be read")


def why_cut(history: History, work: Line) -> str:
    """Says why the recording of some checkpoints is not whole. Empty if it is."""
    roots = [each for each in work if not each.entry.ns]
    endings = [note for each in roots for note in history.notes(each.entry.id) if isinstance(note, Ending)]
    last = history.ending(roots[-1]) if roots else None
    has_no_end = last.status == "unfinished" if last else bool(roots) and _lacks_its_end(history, roots[-1])
    unfinished = "Its run was still going, or Backedge was killed." if has_no_end else ""
    if last and last.status == "stopped" and any(map(_had_no_answer, calls_in(history, work, with_failures=True))):
        unfinished = "It is from a replay that stopped at a call with no answer."
    return next((each.cut for each in endings if each.cut), unfinished)


def why_unrecorded(history: History, since: str = "") -> str:
    """Says why the newest branch, or any from a checkpoint on, cannot be answered from. Empty where it can."""
    launches = history.launches()
    first = history.launch_at(since) if since else launches.get(next(iter(history.timeline.outlines), ""))
    if first is None:
        return "Backedge did not watch it from its start" if launches else "Backedge did not watch it"
    later = (launch for id_, launch in launches.items() if id_ > since)
    is_recorded = all(each.keeps_answers for each in (first, *later))
    return "" if is_recorded else "it ran on a server, or under an earlier release"


def own_work(history: History, line: Line) -> Line:
    """Returns a branch without the checkpoints that it was forked from, whose tasks ran on another branch."""
    roots = [outline for outline in line if not outline.entry.ns]
    left = [before.entry.id for before, after in pairwise(roots) if _leaves(history, before, after)]
    others = {*left, *(inner.entry.id for id_ in left for inner in history.timeline.within(id_))}
    return tuple(outline for outline in line if outline.entry.id not in others)


def calls_in(history: History, outlines: Sequence[StepOutline], *, with_failures: bool) -> list[RecordedCall]:
    """Returns the recorded calls, oldest first. Unless `with_failures`, a failed call is marked to be made again."""
    found = [
        RecordedCall(call, outline.entry.id)
        for outline in outlines
        for call in _lasting(history.notes(outline.entry.id), with_failures)
    ]
    return sorted(found, key=lambda each: each.call.started_at)


def find_call(history: History, line: Line, position: int, call_id: str) -> RecordedCall:
    """Returns a call that is shown at a place on a branch."""
    for outline in reversed(line[: position + 1]):
        for note in history.notes(outline.entry.id):
            if isinstance(note, Call) and note.id == call_id:
                if not note.replay.path:
                    raise BackedgeError("This call has no recording. The calls within it may have.")
                return RecordedCall(note, outline.entry.id)
    raise BackedgeError("This call has no recording.")


def period_of(history: History, work: Line) -> Period:
    """Returns when some of a thread's checkpoints were made."""
    times = [moment.timestamp() for each in (*work[:1], *work[-1:]) if (moment := time_of(each.entry.id))] or [0.0]
    launch, ending = history.launch_at(work[0].entry.id) if work else None, history.ending(work[-1]) if work else None
    loaded_at = (launch and (launch.command_started_at or launch.loaded_at)) or times[0]
    period = Period(min(loaded_at, times[0]), times[0], max(times[-1], ending.at if ending else 0.0))
    return replace(period, utc_offset=launch.utc_offset) if launch and launch.utc_offset is not None else period


def own_ids(history: History, since: str = "") -> frozenset[str] | None:
    """Returns the first digits of the ids that the program made from a checkpoint on, if its release noted them."""
    if any(each.replay_version < 3 for each in history.launches().values()):
        return None
    notes = (note for id_ in history.timeline.outlines if id_ >= since for note in history.notes(id_))
    return frozenset(start for note in notes if isinstance(note, OwnIds) for start in note.starts)


def damage(history: History, what: str) -> DamagedError:
    return DamagedError(f"The recording of thread {history.thread_id!r} is damaged: {what}.")


def _had_no_answer(recorded: RecordedCall) -> bool:
    return (recorded.call.error or "").startswith("NotRecorded:")


def _lacks_its_end(history: History, last: StepOutline) -> bool:
    """Says whether a checkpoint with no ending should have one. An edit is no run, and has none."""
    return last.entry.kind in ("input", "loop") and history.status(last) == "unfinished"


def _leaves(history: History, before: StepOutline, after: StepOutline) -> bool:
    if after.entry.kind == "loop":
        return False
    by_a_person = after.entry.kind == "fork" or any(isinstance(note, Edited) for note in history.notes(after.entry.id))
    return by_a_person or history.timeline.is_continued(before.entry.id)


def _lasting(notes: Sequence[Note], with_failures: bool) -> Iterator[Call]:
    """Yields a checkpoint's calls, except those of a try that a later try replaced."""
    tries: defaultdict[str, list[TaskRun]] = defaultdict(list)
    for run in sorted((note for note in notes if isinstance(note, TaskRun)), key=lambda run: run.started_at):
        tries[run.task_id].append(run)
    void = ("cancelled",) if with_failures else ("cancelled", "failed")
    for call in (note for note in notes if isinstance(note, Call) and note.replay.path):
        begun = [run for run in tries[call.task_id] if run.started_at <= call.started_at]
        outcome = begun[-1].outcome if begun else "cancelled"  # A try that was killed left no note.
        if outcome in void and len(begun) < len(tries[call.task_id]) and not call.durable:
            continue
        is_retried = outcome == "failed" and not with_failures and _has_failed(call)
        yield call.with_replay(must_run=call.replay.must_run or FAILED) if is_retried else call


def _has_failed(call: Call) -> bool:
    """Says whether a call failed. An HTTP error status counts, although its client raised nothing."""
    answer = call.replay.answer
    return bool(answer and answer.error) or (call.kind == "http" and any(each.failed for each in call.reply))
