"""The JSON of `show`. These fields are public, so a change needs an upgrade step."""

from backedge.history.conversation import Conversation, Item
from backedge.history.failures import VARIABLE_CHARACTERS, misroute, variables_of
from backedge.history.questions import questions_from
from backedge.history.requests import RequestChange
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.model import Call, Failure, LogLine, Step, TaskRun
from backedge.model.messages import as_text
from backedge.model.values import to_json
from backedge.service.shapes import Json, asked_json, call_fields, finding_json, message_json, sides_json, step_json
from backedge.story.outline import Gap, Row
from backedge.story.overview import Overview
from backedge.story.words import flat


def story_json(overview: Overview) -> Json:
    story, usage, failure, inputs = overview.story, overview.story.usage, overview.failure, overview.inputs
    waiting = overview.waiting[: overview.limit(3)]
    return {
        "type": "story",
        "thread_id": story.history.thread_id,
        "status": overview.status,
        "input": inputs[0] if inputs else "",
        **({"last_input": inputs[1]} if inputs[1:] else {}),
        "answer": overview.answer,
        "turns": len(story.conversation.turns),
        "calls": len(story.conversation.calls),
        "seconds": usage.seconds,
        "tokens": usage.tokens,
        "cost": usage.cost if usage.dollars else None,
        "notices": overview.notices,
        "failure": failure and failure_json(failure, *overview.variable_limits),
        "waiting": [
            {"node": each.node, "question": flat(as_text(each.value), overview.limit(600))} for each in waiting
        ],
        "findings": [*map(finding_json, overview.findings)],
        "more_findings": len(story.findings) - len(overview.findings),
        "outline": [_row_json(each, overview.width) for each in overview.rows],
    }


def failure_json(failure: Failure, width: int = VARIABLE_CHARACTERS, most: int | None = None) -> Json:
    frames = [
        {
            "file": each.file,
            "line": each.line,
            "function": each.function,
            "source": each.source,
            "first_line": each.first_line,
            "locals": dict(list(variables_of(each, width).items())[:most]),
        }
        for each in failure.frames
    ]
    return {
        "error": failure.message,
        "node": failure.node,
        "router": failure.router.name if failure.router else None,
        **({"route": flat(route, width)} if (route := misroute(failure.router)) else {}),
        "traceback": failure.traceback,
        "frames": frames,
    }


def whole_call_json(item: Item, call: Call, step: Step, agent: str | None, change: RequestChange | None) -> Json:
    shown = call_fields(call, step, item.step_id, agent, item.call.activity.usage if item.call else item.usage)
    if change:
        shown["request"] = {
            "kept": change.kept,
            "added": [*map(message_json, change.added)],
            "removed": [*map(message_json, change.removed)],
            "settings": [
                {"path": to_json(list(each.path)), **sides_json(each.old, each.new)} for each in change.settings
            ],
        }
    return shown | {"call": item.number, "step": item.root_step}


def whole_step_json(
    history: History, conversation: Conversation, own: StepOutline | None, stopped: StepOutline | None
) -> Json:
    """Takes a step of the root graph, and the one before it if tasks started from that and made no step."""
    timeline, outline = history.timeline, own or stopped
    assert outline
    step = history.step(outline)
    starts = [timeline.outlines[step.entry.parent_id]] if step.tasks and step.entry.parent_id and own else []
    starts += [each for each in (stopped, own) if each and not timeline.is_continued(each.entry.id)]
    inner = [history.step(each) for start in starts for each in timeline.within(start.entry.id)]
    origins = [*map(history.step, starts), *inner]
    ids = {each.id for each in origins}
    return step_json(step) | {
        "values": to_json(dict(step.values)),
        "calls": [each.number for each in conversation.calls if each.call and each.call.checkpoint_id in ids],
        "logs": [{"node": e.node, "stream": e.stream, "text": e.text} for o in origins for e in o.own_noted(LogLine)],
        "questions": [asked_json(each) for origin in origins for each in questions_from(origin)],
        "failures": [failure_json(run.failure) for each in origins for run in each.own_noted(TaskRun) if run.failure],
        "subgraph_steps": [*map(step_json, inner)],
    }


def _row_json(row: Row | Gap, width: int) -> Json:
    if isinstance(row, Gap):
        return {"kind": "gap", "rows": len(row.rows), "steps": row.steps, "calls": row.calls, "trouble": row.trouble}
    call = {"call": row.call} if row.call else {}
    return {"kind": row.kind, "depth": row.depth, "step": row.step, **call, "text": row.words(width)}
