"""One run of a graph as the probe follows it, whether the host began it or the program did."""

import asyncio
import os
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from langgraph.errors import GraphBubbleUp

from backedge.model import Ending, Failure, GraphInfo, Invocation, Launch, Note
from backedge.model.credentials import is_key_name
from backedge.model.packing import fields_of, pack
from backedge.model.records import Learned, PackedNote
from backedge.model.secrets import Secrets, given
from backedge.model.topology import NodePath
from backedge.model.verdicts import MadeIds
from backedge.probe import ids, usercode
from backedge.probe.background import now
from backedge.probe.code.describe import is_same_code, packed_with_sources, with_subgraph
from backedge.probe.run.asker import Asker
from backedge.probe.run.gate import RunStopped
from backedge.probe.run.invocation import invocation_note, invocation_of
from backedge.probe.run.journal import Journal, LaterNote, fault_reason, fault_remark
from backedge.probe.run.steering import Steering
from backedge.probe.snapshots import contents_of

_T = TypeVar("_T")
_STOPS = (RunStopped, asyncio.CancelledError, GeneratorExit, KeyboardInterrupt)
_live: weakref.WeakSet["Recording"] = weakref.WeakSet()


class Recording:
    """It is live from its start until `end` or `cut`, and knows whether it is whole. Any thread may call it."""

    def __init__(
        self,
        journal: Journal,
        launch: Launch,
        steering: Steering,
        asker: Asker | None = None,
        models: dict[str, Any] | None = None,
        *,
        is_hosted: bool = False,
    ) -> None:
        """With an `asker`, each call asks whether a recording has its answer. `models` gains those that it calls."""
        self.id, self.journal, self.steering = steering.gate.run_id, journal, steering
        self.asker, self.models, self.is_hosted = asker, models, is_hosted
        self.graph = launch.graph
        """The root graph, with the subgraphs that have been found so far."""
        self.head_id = ""
        """The root graph's newest checkpoint."""
        self._launch = fields_of(launch)
        self._invocation = Invocation()
        self.first_notes: Sequence[Note] = ()
        """What to note on the first checkpoint that it stores."""
        self._noted_graph: GraphInfo | None = None
        self._gap = ""
        """Why it lacks something, if it does."""
        self.secrets = Secrets(given())
        """What only the probe sees to be secret, such as a header or the run's context. It masks nothing stored."""
        self._told = 0, 0
        self._is_over = False
        _live.add(self)

    @property
    def is_live(self) -> bool:
        """False once it has ended or been cut, and in a process that a node has forked."""
        return self.journal.is_open and not self._is_over

    def note(self, checkpoint_id: str, note: Note) -> None:
        self.add(PackedNote.of(checkpoint_id, note))

    def add(self, note: LaterNote) -> None:
        self.tell_secrets()
        self.journal.add(note)

    def learn_settings(self, config: Mapping[str, Any], context: object) -> None:
        """Takes the run's tags and metadata. Its keys are masked wherever a node prints or returns them."""
        fields = context if isinstance(context, Mapping) else contents_of(context)
        self.secrets.learn_settings({"config": config, "context": fields})
        self._invocation = invocation_of(config, is_hosted=self.is_hosted)
        self.tell_secrets()

    def tell_secrets(self) -> None:
        """Call this before the journal is given anything that may hold one."""
        environment, told = given(), self._told
        if (counts := (environment.count(), self.secrets.count())) != told:
            self._told = counts
            self.journal.add(Learned([*environment.own(told[0]), *self.secrets.own(told[1])]))

    def tell_ids(self) -> None:
        """Call this before Backedge compares anything. In a watched program, the link does it for every run."""
        if self.is_hosted and (made := ids.take()) and self.asker:
            self.journal.emit(MadeIds(made))

    def guarded(self, action: Callable[..., _T], *args: Any, **kwargs: Any) -> _T | None:
        """Does some of the probe's work. A fault in it leaves a gap in the recording, and never reaches the program."""
        if self._is_over or not self.journal.is_open:
            return None
        try:
            return action(*args, **kwargs)
        except Exception as error:
            self.fault(error)
            return None

    def fault(self, error: Exception) -> None:
        if not self._gap:
            self._gap = fault_reason(error)
            self.journal.emit(fault_remark(error))

    def launch_notes(self, checkpoint_id: str, *, is_new: bool = True) -> list[LaterNote]:
        """Returns notes of the code and its caller, if a checkpoint must carry them. A loaded one may not be stored."""
        if self._noted_graph is self.graph:
            return []
        notes: list[LaterNote] = [partial(_launch_note, checkpoint_id, self._launch, self.graph)]
        if self._noted_graph is None and self._invocation != Invocation():
            notes.append(partial(invocation_note, checkpoint_id, self._invocation))
        if is_new:
            notes += [PackedNote.of(checkpoint_id, each) for each in self.first_notes]
            self._noted_graph, self.first_notes = self.graph, ()
        return notes

    def place(self, namespace: NodePath, graph: GraphInfo) -> bool:
        """Adds a running subgraph to the launch, if its place is free. Says whether it is the one there."""
        if self.graph.at(namespace) is None:
            self.graph = with_subgraph(self.graph, namespace, graph) or self.graph
        known = self.graph.at(namespace)
        return known is not None and is_same_code(known, graph)

    def end(self, error: BaseException | None, failure: Callable[[], Failure] | None = None) -> None:
        """`error` is what the graph raised. `failure` explains it, where it `is_failure`."""
        if self.steering.gate.stopped or isinstance(error, _STOPS):
            self._end("stopped")
        elif error is None or isinstance(error, GraphBubbleUp):
            self._end("paused" if error else "finished")
        else:
            self._end("failed", failure or partial(Failure, type(error).__name__))

    def cut(self, reason: str) -> None:
        """Ends the recording where it stands. The run goes on, unless it is a replay, which must not call out."""
        self._gap = reason
        self._end("stopped")
        if self.asker:
            self.asker.close(reason)
            self.steering.gate.stop()

    def _end(self, status: Any, failure: Callable[[], Failure] | None = None) -> None:
        if not self._is_over:
            self._is_over, at, gap = True, now(), self._gap
            self.steering.gate.open()
            self.tell_secrets()
            self.tell_ids()
            self.journal.end(self.head_id, lambda: Ending(status, failure() if failure else None, at, gap))


def is_failure(error: BaseException | None) -> bool:
    return error is not None and not isinstance(error, (*_STOPS, GraphBubbleUp))


def _launch_note(checkpoint_id: str, launch: Mapping[str, Any], graph: GraphInfo) -> PackedNote:
    fields = {name: value for name, value in launch.items() if name != "graph"}
    fields |= {"keeps_answers": True, "key_names": sorted(filter(is_key_name, os.environ))}
    fields |= {"replay_version": 3, "loaded_at": usercode.loaded_at(), "utc_offset": time.localtime(now()).tm_gmtoff}
    return PackedNote(checkpoint_id, Launch.__name__, pack(fields), {"graph": packed_with_sources(graph)})


def _forked() -> None:
    for each in _live:
        each._is_over = True


os.register_at_fork(after_in_child=_forked)
