"""Builds each example from its settings, on the scripted model unless they name a real one."""

from dataclasses import fields
from typing import Any

from langchain_core.language_models import BaseChatModel

from backedge.errors import BackedgeError
from backedge.examples import (
    fanout,
    investigator,
    investigator_agent,
    research,
    scripts,
    showcases,
    support,
    team,
    triage,
)
from backedge.examples.investigator_budget import Budget
from backedge.examples.scripted import Script, ScriptedModel
from backedge.project.showcase import Setting, Settings, Showcase


def create_support(settings: Settings) -> object:
    return support.build(_model(_checked(showcases.SUPPORT, settings), scripts.support))


def create_investigator(settings: Settings) -> object:
    settings = _checked(showcases.INVESTIGATOR, settings)
    model = _model(settings, scripts.investigator)
    budget = Budget(**{field.name: settings[field.name] for field in fields(Budget)})
    if not settings["create_agent"]:
        return investigator.build(model, budget)
    return investigator_agent.build(model, budget)


def create_triage(settings: Settings) -> object:
    settings = _checked(showcases.TRIAGE, settings)
    return triage.build(_model(settings, scripts.triage), settings["max_repairs"])


def create_fanout(settings: Settings) -> object:
    settings = _checked(showcases.FANOUT, settings)
    down = [source for source in fanout.SOURCES if settings[f"{source}_down"]]
    return fanout.build(_model(settings, scripts.fanout), down)


def create_team(settings: Settings) -> object:
    return team.build(_model(_checked(showcases.TEAM, settings), scripts.team))


def create_research(settings: Settings) -> object:
    return research.build(_model(_checked(showcases.RESEARCH, settings), scripts.research))


def _model(settings: Settings, script: Script) -> BaseChatModel:
    for key in ("model", "base_url"):
        if not isinstance(settings.get(key) or "", str):
            raise BackedgeError(f"The setting {key!r} must be text, not {settings[key]!r}.")
    if not settings.get("model"):
        if settings.get("base_url"):
            raise BackedgeError("--base-url needs --model, to say which of the server's models to use.")
        return ScriptedModel(script=script)
    from backedge.agent.models import chat_model

    return chat_model(settings["model"], settings.get("base_url"))


def _checked(showcase: Showcase, chosen: Settings) -> Settings:
    settings = showcase.with_defaults(chosen)
    known = [*(setting.key for setting in showcase.settings), "model", "base_url"]
    if unknown := [key for key in settings if key not in known]:
        raise BackedgeError(f"example:{showcase.name} has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
    for setting in showcase.settings:
        if wanted := _unmet_requirement(setting, settings[setting.key]):
            raise BackedgeError(f"The setting {setting.key!r} must be {wanted}, not {settings[setting.key]!r}.")
    return settings


def _unmet_requirement(setting: Setting, value: Any) -> str | None:
    if isinstance(setting.default, bool):
        return None if isinstance(value, bool) else "true or false"
    is_whole, minimum = isinstance(setting.default, int), setting.minimum or 0
    if type(value) in ((int,) if is_whole else (int, float)) and value >= minimum:
        return None
    return f"a {'whole ' if is_whole else ''}number of at least {minimum:g}"
