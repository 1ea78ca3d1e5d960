"""The part of the protocol by which a probe has its calls answered from a recording.

The probe asks before each call, and Backedge decides. So one place matches requests, for every process of a program.
"""

from dataclasses import dataclass, field
from typing import Any

from backedge.model.notes import Answer, Call, Reuse, Seed

MODEL_FIELDS = ("model_name", "model", "model_id")
"""Where providers' classes keep the name of their model."""

OUTSIDE = ("",)
"""The path of a call that is made outside any node."""

PYTHON, ANSWERS = "python", "answers"
"""The parts of a tool's basis that give its version of Python, and the answers that its questions had."""

OF_THE_CODE = (PYTHON, "code", "helpers or values", "files")
"""The parts that do not depend on the run, and so can be read before it."""

IS_SCRATCH = "scratch"
"""Is in the basis of a call to a store that ends with the replay, and so is really written."""

CHECKSUMS = "checksums"
"""The part of any call's basis that stands for the secrets in its arguments."""

RAN_A_GRAPH, CALLED_A_TASK, USED_THE_STORE = "it ran a graph", "it called a @task", "it used the store"
READ_THE_STATE, WROTE_THE_STATE = "it read the state by itself", "it wrote to the state by itself"
THROUGH_THE_GRAPH = frozenset({RAN_A_GRAPH, CALLED_A_TASK, USED_THE_STORE, READ_THE_STATE, WROTE_THE_STATE})
"""The reasons for which a tool is part of the graph, and so runs in every replay as a node does."""
FAILED = "it failed"
CAN_BE_OVERRULED = (THROUGH_THE_GRAPH - {WROTE_THE_STATE}) | {FAILED}
"""The reasons to run a tool whose recorded answer is whole all the same, and stands if the user says so."""


@dataclass(frozen=True)
class Asking:
    """Replay settings sent to the probe. A run that has them asks for a `Verdict` before each call."""

    is_guarded: bool = False
    """Whether the side effects of its tasks are stopped."""
    keeps_data: bool = False
    """Whether the program's own store is left as it is, and its calls are answered from the recording."""
    seeds: dict[str, tuple[Seed, ...]] = field(default_factory=dict)
    """By the program's id for a thread, what its checkpointer is to start with."""


@dataclass(frozen=True)
class MadeIds:
    """The starts of the ids that a program has made since it last said."""

    ids: tuple[str, ...]


@dataclass(frozen=True)
class Asked:
    """A call that waits for its `Verdict`."""

    ticket: int
    run_id: str
    checkpoint_id: str
    call: bytes
    """The fields of the `Call` so far but its prompt, packed as they are stored."""
    streams: bool = False
    prompt: bytes = field(default=b"\x90", kw_only=True)
    series: str = field(default="", kw_only=True)
    """As in `PackedNote`: the prompt is likely to begin with the last one of its series."""
    thread_id: str = ""


@dataclass(frozen=True)
class Verdict:
    """What to do with a call that asked: answer it, refuse it or, with neither, make it."""

    ticket: int
    run_id: str
    answer: Answer | None = None
    reuse: Reuse | None = None
    inner: tuple[Call, ...] = ()
    """The calls that a reused tool had made. They are noted again, so that the new branch is a whole recording."""
    seconds: float = 0.0
    """How long the recorded call took."""
    basis: dict[str, str] = field(default_factory=dict)
    changes: tuple[int, ...] = ()
    why_made: str = ""
    refusal: str = ""
    is_guarded: bool = False
    """The call is made, but gets no further than the program's other connections."""


@dataclass(frozen=True)
class Blocked:
    """Something that a replay stopped without asking: a connection, a process, a write, or an unusable answer."""

    message: str
    thread_id: str | None = None
    checkpoint_id: str = ""
    path: tuple[str, ...] = ()
    run_id: str = ""
    what: str = ""
    """The tool or node that was stopped, or "the program" outside any node."""
    differs: bool = False
    """The run asked for more than the recorded one did, which is a difference in itself."""


@dataclass(frozen=True)
class Trial:
    """A recorded model call as a person has edited it, to be sent once."""

    recorded_model: str
    model: str
    messages: tuple[dict[str, Any], ...]
    """The prompt, as LangChain's `convert_to_messages` takes it."""
    parameters: dict[str, Any] = field(default_factory=dict)
    tools: tuple[Any, ...] = ()
