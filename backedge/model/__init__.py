"""Plain, typed, immutable data. Imports neither Textual nor LangGraph."""

from backedge.model.checkpoint import UNNAMED, Entry, Interrupt, Join, Kind, Namespace, Record, Task, TaskOutline
from backedge.model.finding import Finding
from backedge.model.graph import ChannelInfo, GraphInfo, IgnoredReducer, NodeInfo, SourceSpan
from backedge.model.messages import Message, ToolCall
from backedge.model.notes import (
    Call,
    Edited,
    Ending,
    Failure,
    Launch,
    LogLine,
    LossyValue,
    Mutation,
    Note,
    OutOfSteps,
    Rebuilt,
    Returned,
    TaskRun,
)
from backedge.model.step import Change, Crossing, Effect, Step, Write
from backedge.model.thread import Status, Thread, ThreadPage, ThreadQuery
from backedge.model.topology import END, START, Edge, Link, Topology
from backedge.model.values import ABSENT, Object, Path, Unknown, Value

__all__ = [
    "ABSENT",
    "END",
    "START",
    "UNNAMED",
    "Call",
    "Change",
    "ChannelInfo",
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
    "Record",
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
