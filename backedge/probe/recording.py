"""One run of a graph as the probe follows it, whether the host began it or the program did."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from langgraph.errors import GraphBubbleUp

from backedge.errors import BackedgeError, internal_error
from backedge.model import Ending, Failure, GraphInfo, Launch, Note, secrets
from backedge.model.breakpoints import Boundary, Matcher
from backedge.model.protocol import Ended, Listener, Remark, RunMessage, SetBreakpoints, Stored
from backedge.model.replay import Asking
from backedge.model.topology import NodePath
from backedge.probe.background import Ticker
from backedge.probe.bursts import Outbox
from backedge.probe.checks.snapshots import contents_of
from backedge.probe.checks.tasks import Checks
from backedge.probe.describe import is_same_code, with_subgraph
from backedge.probe.gate import Gate, RunStopped
from backedge.probe.intercept.exchange import Asker
from backedge.probe.journal import Journal
from backedge.probe.scopes import ActiveTask

_T = TypeVar("_T")
_FLUSHER = Ticker(0.1)
"""What a slow or hung node prints is on the screen, and safe from a kill, after this long."""
_STOPS = (RunStopped, asyncio.CancelledError, GeneratorExit, KeyboardInterrupt)
_reported: set[str] = set()


def report_fault(error: Exception, listener: Listener) -> None:
    """Tells the user of a fault in the probe, once for each place in the code."""
    text = internal_error(error)
    if (place := text.rstrip().rpartition("\n")[0]) not in _reported:
        _reported.add(place)
        listener(Remark(secrets.mask_text(f"The probe missed part of a run, which itself went on. {text.rstrip()}")))


def learn_given_secrets(config: Mapping[str, Any], context: object) -> None:
    """The keys that a run is given are masked wherever a node prints or returns them."""
    secrets.learn_environment()
    fields = context if isinstance(context, Mapping) else contents_of(context)
    secrets.learn({"config": config, "context": fields})


class Recording:
    """Any thread may call it."""

    def __init__(
        self,
        journal: Journal,
        launch: Launch,
        gate: Gate,
        listener: Listener,
        breakpoints: Callable[[], SetBreakpoints],
        asker: Asker,
        asking: Asking | None,
        *,
        visits: Mapping[NodePath, int] | None = None,
        is_hosted: bool = False,
    ) -> None:
        """A hosted run's journal is its graph's checkpointer. Any other's is a copy, unknown to the program."""
        self.id, self.journal, self.gate, self.breakpoints = gate.run_id, journal, gate, breakpoints
        self.is_hosted = is_hosted
        self._secrets_told = 0
        self.tasks: dict[UUID | None, ActiveTask] = {}
        """The tasks that run now, by LangChain's id for each one's run."""
        self.checks = Checks(self)
        self.attach: Callable[[Any], None] = lambda _: None
        """Decides, for each `Level` as it opens, how its checkpoints reach the journal."""
        self.on_first_checkpoint: Callable[[], None] = lambda: None
        self.asker, self.asking = asker, asking
        """With `asking`, each call must ask whether a recording has its answer."""
        self.may_linger_inside = True
        """False where a subgraph that lingered would use up the time limit of the step that it is part of."""
        self.head_id = ""
        """The root graph's newest checkpoint."""
        self.models: dict[str, Any] | None = None
        """If this is given, it gains each model that the run calls, by name, for trials."""
        self.steps_left: int | None = None
        """How many more steps its root graph may take."""
        self.has_begun = self.has_stored = False
        self.storage_error: Exception | None = None
        self._listener = Outbox(listener, journal.is_behind)
        key_names = tuple(sorted(filter(secrets.is_key_name, os.environ)))
        self._launch, self._launch_is_noted = replace(launch, keeps_answers=True, key_names=key_names), False
        self._visits = Counter(visits)
        self._matcher = Matcher(_evaluate)
        self._pid: int | None = os.getpid()
        self._flush_job = partial(self.guarded, self._flush)
        _FLUSHER.add(self._flush_job)

    @property
    def is_live(self) -> bool:
        """False once it has ended or lost its store, and in a process that a node has forked."""
        return self._pid == os.getpid() and (self.is_hosted or self.storage_error is None)

    @property
    def graph(self) -> GraphInfo:
        """The root graph, with the subgraphs that have been found so far."""
        return self._launch.graph

    def emit(self, event: RunMessage) -> None:
        self._listener(event if event.run_id == self.id else replace(event, run_id=self.id))  # type: ignore[arg-type]

    def note(self, checkpoint_id: str, note: Note) -> None:
        secrets.learn_new_variables()
        self.journal.add(checkpoint_id, note)
        self.guarded(self.checks.noted, checkpoint_id, note)

    def guarded(self, action: Callable[..., _T], *args: Any, **kwargs: Any) -> _T | None:
        """Does some of the probe's work. A fault in it is reported, and never reaches the program."""
        if not self.is_live:
            return None
        try:
            return action(*args, **kwargs)
        except BackedgeError as error:
            self._lose_store(error)
        except Exception as error:
            report_fault(error, self._listener)
        return None

    def continue_launches(self) -> None:
        """Takes over the subgraphs that the thread's earlier runs of this same code have found."""
        earlier = list(self.journal.notebook.launches(self.journal.thread_id).values())
        if [each for each in earlier if not each.grown][-1:] == [self._launch]:
            self._launch, self._launch_is_noted = earlier[-1], True

    def note_launch(self, checkpoint_id: str) -> None:
        """Call this before a checkpoint is stored, so that whoever finds the checkpoint finds its code too."""
        if not self._launch_is_noted:
            self._launch_is_noted = True
            self.journal.add(checkpoint_id, self._launch)

    def stored(self, ns: str, checkpoint_id: str) -> None:
        if not ns:
            self.head_id = checkpoint_id
        if not self.has_begun:
            self.has_begun = True
            self.on_first_checkpoint()
        known, told = secrets.known(), self._secrets_told
        self._secrets_told = len(known)
        self.emit(Stored(checkpoint_id, known if len(known) > told else (), run_id=self.id))

    def place(self, namespace: NodePath, graph: GraphInfo) -> bool:
        """Adds a running subgraph to the launch, if its place is free. Says whether it is the one there."""
        if self.graph.at(namespace) is None and (grown := with_subgraph(self.graph, namespace, graph)):
            grows = self._launch_is_noted or self._launch.grown
            self._launch, self._launch_is_noted = replace(self._launch, graph=grown, grown=grows), False
        known = self.graph.at(namespace)
        return known is not None and is_same_code(known, graph)

    def reasons(self, boundary: Boundary) -> list[str]:
        """Why breakpoints hold the run here. Ask once for each checkpoint."""
        return self._matcher.reasons(self.breakpoints().breakpoints, boundary, self._visits, self.graph)

    def count_visits(self, namespace: NodePath, nodes: Collection[str]) -> None:
        """Call this with the nodes of each step that has ended."""
        self._visits.update((*namespace, node) for node in nodes)
        if nodes and not namespace and self.steps_left is not None:
            self.steps_left -= 1
        if self.steps_left == 0:
            self.gate.stop()

    def ending(self, error: BaseException | None, explain: Callable[[BaseException], Failure]) -> Ending:
        if self.gate.stopped or isinstance(error, _STOPS):
            return Ending("stopped")
        if error is None:
            return Ending("finished")
        if isinstance(error, GraphBubbleUp):
            return Ending("paused")
        return Ending("failed", self.guarded(explain, error) or Failure(type(error).__name__))

    def end(self, ending: Ending | None) -> Ended | None:
        """Stores the ending, if the run began at all, and lets go of everything."""
        noted = False
        if ending and self.head_id:
            self.journal.add(self.head_id, ending)
            noted = self.guarded(self.journal.flush) is not None
        self._pid = None
        _FLUSHER.discard(self._flush_job)
        self.gate.open()
        self.journal.close()
        self.checks = Checks(self)  # The old ones hold values of the state.
        return Ended(ending, noted, run_id=self.id) if ending else None

    def _flush(self) -> None:
        with suppress(BackedgeError):  # The run meets the same trouble at its next checkpoint, and reports it.
            if self.journal.flush() and self.has_begun:
                self.emit(Stored())

    def _lose_store(self, error: BackedgeError) -> None:
        """A hosted run fails at its next checkpoint, as it would with any checkpointer. A program goes on."""
        is_first, self.storage_error = self.storage_error is None, self.storage_error or error
        if is_first and not self.is_hosted:
            self.gate.open()
            self.journal.close()
            self._listener(Remark(f"{error} The run goes on, and is no longer recorded or held."))


def _evaluate(condition: str, values: Mapping[str, Any]) -> object:
    # The user's own expression, run in the process that runs the user's own code.
    return eval(condition, {"state": values, **values})
