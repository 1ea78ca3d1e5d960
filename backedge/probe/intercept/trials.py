"""Sends one edited model call, outside any run, through a model that the program has built."""

import gc
from collections.abc import Mapping
from typing import Any

from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import convert_to_messages
from langchain_core.outputs import ChatResult

from backedge.errors import BackedgeError
from backedge.model import Answer, Call, masks
from backedge.model.building import unpack_call
from backedge.model.messages import spoken
from backedge.model.packing import pack
from backedge.model.protocol import Reply, TryCall
from backedge.model.verdicts import MODEL_FIELDS, Trial
from backedge.probe.background import now
from backedge.probe.code.failures import failure_of
from backedge.probe.intercept import models
from backedge.probe.intercept.call_fields import reply_fields
from backedge.probe.internals.calls import invocation_parameters
from backedge.probe.run.scopes import going_out
from backedge.probe.serde import plain


def try_call(command: TryCall, called: Mapping[str, BaseChatModel]) -> Reply:
    """`called` holds the models that runs have used, of which some may exist nowhere else by now."""
    try:
        return Reply(command.ticket, call=_send(command.trial, called))
    except Exception as error:
        return Reply(command.ticket, error=failure_of(error).message)


def _send(trial: Trial, called: Mapping[str, BaseChatModel]) -> Call:
    masks.refuse_mask([*trial.messages, trial.parameters])
    model, kwargs = _set_up(_find(trial, called), trial)
    started_at = now()
    with going_out():
        generations: Any = model.generate([convert_to_messages(trial.messages)], **kwargs).generations[0]
    answer = Answer(models.freeze_result(ChatResult(generations=generations)))
    reply = tuple(spoken("ai", plain(each.message)) for each in generations)
    seconds = now() - started_at
    fields = {"task_id": "", "node": "", "kind": "model", "name": trial.model, "reply": reply, "answer": answer}
    return unpack_call(pack(fields | {"started_at": started_at, "seconds": seconds} | reply_fields(generations[0])))


def _find(trial: Trial, called: Mapping[str, BaseChatModel]) -> BaseChatModel:
    """A recording never chooses a class. Any model of the program's can be chosen by its name, or be given another."""
    for name in (trial.model, trial.recorded_model):
        built = (each for each in gc.get_objects() if BaseChatModel in type(each).__mro__)
        named = (each for each in built if any(vars(each).get(field) == name for field in MODEL_FIELDS))
        if model := called.get(name) or next(named, None):
            return model
    raise BackedgeError(
        f"The graph has not built {trial.recorded_model} since it was loaded. "
        "Rerun the step first, which reuses its calls."
    )


def _set_up(model: BaseChatModel, trial: Trial) -> tuple[BaseChatModel, dict[str, Any]]:
    """Recorded parameters mix the model's fields with the arguments of the call. Returns the model and the latter."""
    own, fields = invocation_parameters(model), type(model).model_fields
    field_of = {alias: name for name, each in fields.items() for alias in (name, each.alias) if alias}
    dropped = {key: None for key, value in own.items() if value is not None and key not in trial.parameters}
    changed = {key: value for key, value in trial.parameters.items() if own.get(key) != value}
    settings = {
        field_of[key]: value
        for key, value in (dropped | changed).items()
        if key in own.keys() | fields.keys() and key in field_of and _is_a_setting(key)
    }
    if trial.model != trial.recorded_model:
        settings |= {field: trial.model for field in MODEL_FIELDS if field in fields}
    kwargs = {key: value for key, value in changed.items() if field_of.get(key) not in settings}
    return model.model_copy(update=settings), kwargs | ({"tools": list(trial.tools)} if trial.tools else {})


def _is_a_setting(key: str) -> bool:
    return key not in (*MODEL_FIELDS, "stream", "streaming")
