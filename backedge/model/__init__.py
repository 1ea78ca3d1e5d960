"""Plain, typed, immutable data. Imports neither Textual nor LangGraph."""

from backedge.model.checkpoint import (
    CALLER,
    UNNAMED,
    Checkpoint,
    Entry,
    Interrupt,
    Join,
    Kind,
    Namespace,
    Task,
    TaskOutline,
)
from backedge.model.finding import Finding
from backedge.model.graph import ChannelInfo, GraphInfo, IgnoredReducer, NodeInfo, SourceSpan
from backedge.model.messages import Message, ToolCall
from backedge.model.notes import (
    Answer,
    Call,
    Edited,
    Ending,
    Failure,
    Launch,
    LogLine,
    Note,
    Rebuilt,
    TaskRun,
)
from backedge.model.observations import LossyValue, Mutation, OutOfSteps, Returned
from backedge.model.step import Change, Crossing, Effect, Step, Write
from backedge.model.thread import Status, Thread, ThreadPage, ThreadQuery
from backedge.model.topology import END, START, Edge, Link, Topology
from backedge.model.values import ABSENT, Object, Path, Unknown, Value

__all__ = [
    "ABSENT",
    "CALLER",
    "END",
    "START",
    "UNNAMED",
    "Answer",
    "Call",
    "Change",
    "ChannelInfo",
    "Checkpoint",
    "Crossing",
    "Edge",
    "Edited",
    "Effect",
    "Ending",
    "Entry",
    "Failure",
    "Finding",
    "GraphInfo",
    "IgnoredReducer",
    "Interrupt",
    "Join",
    "Kind",
    "Launch",
    "Link",
    "LogLine",
    "LossyValue",
    "Message",
    "Mutation",
    "Namespace",
    "NodeInfo",
    "Note",
    "Object",
    "OutOfSteps",
    "Path",
    "Rebuilt",
    "Returned",
    "SourceSpan",
    "Status",
    "Step",
    "Task",
    "TaskOutline",
    "TaskRun",
    "Thread",
    "ThreadPage",
    "ThreadQuery",
    "ToolCall",
    "Topology",
    "Unknown",
    "Value",
    "Write",
]
