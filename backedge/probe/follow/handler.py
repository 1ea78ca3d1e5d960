"""Follows a run's tasks through LangChain's callbacks: when each runs, how it ends, and what runs within it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Literal
from uuid import UUID

from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from backedge.model import START, TaskRun
from backedge.model.messages import content_text
from backedge.model.observations import StreamedMessage
from backedge.model.protocol import Reply, TaskEnded, TaskStarted
from backedge.model.records import PackedNote
from backedge.model.topology import NodePath
from backedge.model.verdicts import CALLED_A_TASK
from backedge.probe import ids
from backedge.probe.checks.tasks import Checks
from backedge.probe.code.failures import (
    LaterFailure,
    Stacks,
    is_timeout,
    later_failure,
    message_of,
    stacks_of,
    timed_out,
)
from backedge.probe.follow.level import Level
from backedge.probe.follow.stacks import stacks_now
from backedge.probe.guard.hook import GUARD
from backedge.probe.intercept import calls
from backedge.probe.intercept.exchange import NotRecorded
from backedge.probe.internals.loops import Loop, TaskInfo
from backedge.probe.internals.streams import TokenStream
from backedge.probe.run.gate import RunStopped
from backedge.probe.run.recording import Recording, is_failure
from backedge.probe.run.scopes import ActiveTask, Handler, Scope, current_scope, narrowed

Outcome = Literal["finished", "interrupted", "failed", "cancelled"]
_SLOW_SECONDS = 0.02
"""Once a task has taken this long, the journal is flushed as the next one starts, which may crash the process."""


def _guarded(method: Callable[..., None]) -> Callable[..., None]:
    @wraps(method)
    def callback(handler: "RunHandler", *args: Any, **kwargs: Any) -> None:
        if handler.run.is_live:
            try:
                method(handler, *args, **kwargs)
            except Exception as error:
                handler.run.fault(error)

    return callback


class RunHandler(Handler):
    """Fills one recording. It is added to the callbacks of each loop of the run."""

    run_inline = True

    def __init__(self, run: Recording) -> None:
        super().__init__(run)
        self.checks = Checks()
        self.any_started = False
        self.closed_by: BaseException | None = None
        """What the root graph's loop ended with. That may be an interrupt, which its caller never sees."""
        self._tokens: TokenStream | None = None
        self._levels: dict[UUID | None, Level] = {}
        self._tasks: dict[UUID | None, ActiveTask] = {}
        self._returned: dict[UUID | None, Any] = {}
        self._routers: set[UUID] = set()
        self._failures: list[tuple[BaseException, LaterFailure]] = []
        self._unfinished: dict[NodePath, Stacks] = {}
        """Where each task stood as it was cancelled, or as its step ran out of time."""
        self._has_slow_work = False

    def __deepcopy__(self, memo: object) -> "RunHandler":
        """A node may copy its config."""
        return self

    def follow(self, loop: Loop, caller: Scope | None) -> None:
        """Makes a loop part of the run. `caller` is the scope that a subgraph was called in."""
        on_close = None if caller else self.root_closed
        self._levels[loop.run_id] = Level(self.run, self.checks, loop, caller, self._keep_stacks, on_close)
        if caller:
            self.scopes.setdefault(loop.run_id, caller)
        loop.handlers = [*(each for each in loop.handlers if not isinstance(each, RunHandler)), self]

    def follow_tokens(self, tokens: TokenStream) -> None:
        """Notes what the stream passes to the run's caller."""
        self._tokens = tokens
        tokens.tap_returned(partial(self.run.guarded, self._message_streamed))

    def failure_of(self, error: BaseException) -> LaterFailure:
        """Names the innermost node that raised the error, or that ran out of time."""
        if failure := self._known_failure(error):
            return failure
        if not is_timeout(error):
            return later_failure(error)
        unfinished = {task.path: Stacks() for task in list(self._tasks.values())} | self._unfinished
        root = next(iter(self._levels.values()), None)
        return timed_out(error, unfinished or {(node,): [] for node in (root.running if root else ())})

    def stacks(self, ticket: int) -> Reply:
        """Answers `ListStacks`. It reads source files, so it is for the probe's own threads."""
        try:
            return Reply(ticket, stacks=stacks_now(list(self._tasks.values())))
        except Exception as error:
            return Reply(ticket, error=message_of(error))

    def root_closed(self, error: BaseException | None) -> None:
        self.closed_by = error

    def end(self, error: BaseException | None) -> None:
        """Ends the recording, given what the graph raised."""
        self.run.end(error, self.run.guarded(self.failure_of, error) if error and is_failure(error) else None)
        self.forget()

    def forget(self) -> None:
        """Exceptions hold their frames, and those hold the program's objects."""
        self.checks.forget()
        self.closed_by = self._tokens = None
        for kept in (self._levels, self.scopes, self._tasks, self._returned, self._failures, self._unfinished):
            kept.clear()

    def node_returned(self, run_id: UUID | None, value: Any) -> None:
        """Takes a node's result as LangGraph's writer gets it, since a `TracePolicy` may give callbacks another."""
        if run_id in self._tasks:
            self._returned.setdefault(run_id, value)

    @_guarded
    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **about: Any
    ) -> None:
        info, scope = TaskInfo.of(about.get("metadata") or {}), self._scope_in(parent_run_id)
        if info and scope and info.ns != scope.ns and info.is_function:
            scope.must_run(CALLED_A_TASK)
            self.scopes[run_id] = calls.function_started(run_id, scope, info, inputs)
        elif info and (level := self._levels.get(parent_run_id)) and level.checkpoint_id:
            self._start_task(run_id, level, info, level.loop.input_of(info.id, inputs))
        elif scope:
            self.scopes[run_id] = scope
            if task := self._tasks.get(parent_run_id):
                self._start_router(run_id, task, inputs, about)

    @_guarded
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        scope = self.scopes.pop(run_id, None)
        if task := self._tasks.get(run_id):
            self.run.guarded(self.checks.task_returned, task, self._returned.get(run_id, outputs))
            self._end_task(run_id, "finished")
        elif scope and self._levels.pop(run_id, None):
            self.checks.subgraph_returned(scope.task, outputs)
        elif scope and run_id in self._routers:
            self._routers.remove(run_id)
            self.checks.router_returned(scope.task)
        elif scope:
            calls.returned(run_id, scope, outputs)

    @_guarded
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if scope := self.scopes.pop(run_id, None):
            self._levels.pop(run_id, None)
        self._routers.discard(run_id)
        if (task := self._tasks.get(run_id)) is None:
            if scope:
                calls.raised(run_id, scope, error)
        elif isinstance(error, ParentCommand):
            self.run.guarded(self.checks.task_returned, task, error.args[0])
            self._end_task(run_id, "finished", error)
        elif isinstance(error, GraphBubbleUp):
            self._end_task(run_id, "interrupted" if isinstance(error, GraphInterrupt) else "finished", error)
        elif isinstance(error, asyncio.CancelledError | RunStopped | KeyboardInterrupt):
            self._unfinished[task.path] = stacks_of(error, list(task.thread_ids))
            self._end_task(run_id, "cancelled", error)
        else:
            within = {
                path: each for path, each in self._unfinished.copy().items() if path[: len(task.path)] == task.path
            }
            if within and is_timeout(error):
                failure = self._known_failure(error) or timed_out(error, within)
            else:
                failure = later_failure(error, "/".join(task.path))
            self._failures.append((error, failure))
            self._end_task(run_id, "failed", error, failure)

    @_guarded
    def on_chat_model_start(self, serialized: Any, messages: list[list[Any]], *, run_id: UUID, **about: Any) -> None:
        self._start_model(serialized, [message for batch in messages for message in batch], run_id, about)

    @_guarded
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **about: Any) -> None:
        self._start_model(serialized, prompts, run_id, about)

    @_guarded
    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **about: Any) -> None:
        if scope := self.scopes.get(run_id):
            self._note_delivery(run_id, scope, about)
            calls.token(scope, token, chunk)

    @_guarded
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **about: Any) -> None:
        if scope := self.scopes.pop(run_id, None):
            self._note_delivery(run_id, scope, about)
            calls.model_ended(run_id, scope, response)

    @_guarded
    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, inputs: Any = None, **about: Any) -> None:
        if scope := self._scope_in(about.get("parent_run_id")):
            name, arguments = str((serialized or {}).get("name", "tool")), input_str if inputs is None else inputs
            self.scopes[run_id] = calls.tool_started(run_id, scope, name, arguments, about.get("tool_call_id"))

    @_guarded
    def on_retriever_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **__: Any) -> None:
        if scope := self._scope_in(parent_run_id):
            self.scopes[run_id] = scope

    @_guarded
    def _on_return(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if scope := self.scopes.pop(run_id, None):
            calls.returned(run_id, scope, output)

    @_guarded
    def _on_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if scope := self.scopes.pop(run_id, None):
            calls.raised(run_id, scope, error)

    on_tool_end = on_retriever_end = _on_return
    on_tool_error = on_retriever_error = _on_error

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._on_error(error, run_id=run_id)
        # `agenerate` would turn it into an AttributeError, for the program to catch.
        if isinstance(error, NotRecorded):
            raise error

    def _keep_stacks(self, level: Level) -> None:
        for task in list(self._tasks.values()):
            if level.caller is None or task.ns.startswith(level.caller.task.ns + "|"):
                self._unfinished[task.path] = stacks_of(None, list(task.thread_ids))

    def _known_failure(self, error: BaseException) -> LaterFailure | None:
        return next((failure for raised, failure in self._failures if raised is error), None)

    def _scope_in(self, parent_run_id: UUID | None) -> Scope | None:
        """A run that has lost its config has no parent, and belongs to whatever its thread is working for."""
        if scope := self.scopes.get(parent_run_id):
            return narrowed(scope)
        if parent_run_id in self._levels:
            return None
        return scope if (scope := current_scope()) and scope.task.handler is self else None

    def _start_model(self, serialized: Any, prompt: list[Any], run_id: UUID, about: dict[str, Any]) -> None:
        if scope := self._scope_in(about.get("parent_run_id")):
            inner = self.scopes[run_id] = calls.model_started(run_id, scope, serialized, prompt, about)
            self._note_delivery(run_id, inner, about)

    def _note_delivery(self, run_id: UUID, scope: Scope, about: dict[str, Any]) -> None:
        """Handlers are called in no fixed order, so a call that LangGraph's do not know yet is looked at again."""
        if self._tokens and scope.call and scope.call.fields.get("delivery", "detached") == "detached":
            tags, in_subgraph = about.get("tags") or (), len(scope.task.path) > 1
            scope.call.fields["delivery"] = self._tokens.delivery(run_id, tags, in_subgraph=in_subgraph)

    def _message_streamed(self, ns: str, message: AIMessage) -> None:
        """`ns` is that of a task, or of a `@task` within one."""
        enclosing = (task for task in list(self._tasks.values()) if ns.startswith(task.ns))
        if task := max(enclosing, key=lambda each: len(each.ns), default=None):
            task.note(StreamedMessage(task.id, task.node, message.id or "", content_text(message.content)))

    def _start_router(self, run_id: UUID, task: ActiveTask, state: Any, about: dict[str, Any]) -> None:
        if self.checks.router_started(task, state, about.get("name"), about.get("tags") or ()):
            self._routers.add(run_id)

    def _start_task(self, run_id: UUID, level: Level, info: TaskInfo, state: Any) -> None:
        path, caller = (*level.namespace, info.node), level.caller.task if level.caller else None
        task = self._tasks[run_id] = ActiveTask(self, info.ns, path, level.checkpoint_id, caller, level.waits)
        scope = self.scopes[run_id] = Scope(task, task.ns, level.place.at(info.indexes))
        if GUARD.board:
            GUARD.enter(task, scope.actor())
        self._unfinished.pop(path, None)
        self.any_started = True
        ids.add(task.id)
        if task.node != START:
            self.run.journal.emit(TaskStarted(task.id, path, task.stopwatch.started_at, run_id=self.run.id))
        if self._has_slow_work:
            self._has_slow_work = False
            self.run.journal.flush()
        self.checks.task_started(task, level.loop, level.graph, level.values, state, sent=info.is_sent)

    def _end_task(
        self, run_id: UUID, outcome: Outcome, error: BaseException | None = None, failure: LaterFailure | None = None
    ) -> None:
        run = self.run
        self._returned.pop(run_id, None)
        if (task := self._tasks.pop(run_id, None)) is None:  # The run has just ended without it.
            return
        task.is_over, (seconds, holds) = True, task.stopwatch.stop()
        self._has_slow_work |= seconds > _SLOW_SECONDS
        GUARD.leave(task)
        task.log.close()
        run.guarded(self.checks.task_ended, task, error)
        for call in list(task.calls):
            if call.is_streaming:  # Python may close a stream that was dropped much later, or never.
                task.end_call(call)
        tried = TaskRun(task.id, task.node, task.stopwatch.started_at, seconds, outcome, holds=holds)
        task.waits.add(tried)
        run.add(partial(_task_note, task.checkpoint_id, tried, failure))
        if task.node != START and not isinstance(error, SystemExit):  # The driver names the node that ended a process.
            run.journal.emit(TaskEnded(task.id, run_id=run.id))


def _task_note(checkpoint_id: str, tried: TaskRun, failure: LaterFailure | None) -> PackedNote:
    return PackedNote.of(checkpoint_id, replace(tried, failure=failure()) if failure else tried)
