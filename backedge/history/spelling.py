"""Gives nodes their real names, where LangGraph stored another spelling of them. `GraphInfo.spellings` has both."""

from dataclasses import replace

from backedge.model import Checkpoint, Entry, GraphInfo, Task


def named_entry(entry: Entry, graph: GraphInfo) -> Entry:
    """`graph` is the graph or subgraph that stored the entry."""
    tasks = (replace(task, node=graph.name_of(task.node), routes=graph.names_of(task.routes)) for task in entry.tasks)
    return replace(entry, tasks=tuple(tasks))


def named_checkpoint(checkpoint: Checkpoint, graph: GraphInfo) -> Checkpoint:
    """`graph` is the graph or subgraph that stored the checkpoint."""
    return replace(
        checkpoint,
        next=graph.names_of(checkpoint.next),
        tasks=tuple(_named_task(task, graph) for task in checkpoint.tasks),
        joins=tuple(replace(join, node=graph.name_of(join.node)) for join in checkpoint.joins),
    )


def _named_task(task: Task, graph: GraphInfo) -> Task:
    node = graph.name_of(task.node)
    interrupts = tuple(replace(each, node=node) for each in task.interrupts)
    return replace(task, node=node, routes=graph.names_of(task.routes), interrupts=interrupts)
