"""Options that several commands share."""

import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from backedge.cli.completion import files, thread_names
from backedge.errors import BackedgeError
from backedge.model import ABSENT
from backedge.project.files import parse_json, read_json

if TYPE_CHECKING:
    from backedge.history.prices import Prices

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


# `ParamType` takes no type argument in older releases of click.
class Json(click.ParamType):  # type: ignore[type-arg]
    """An option's value is JSON text, or `@file`."""

    name = "json"

    def __init__(self, *, an_object: bool = False) -> None:
        self._an_object = an_object

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        try:
            data = read_json(Path(os.path.expanduser(value[1:]))) if value.startswith("@") else parse_json(value, "it")  # noqa: PTH111
        except BackedgeError as error:
            hint = f"""\nA string needs quotes: '"{value}"'.""" if value[:1].isalpha() and len(value) < 60 else ""
            self.fail(f"{error}{hint}", param, ctx)
        if self._an_object and not isinstance(data, dict):
            subject = f"{value[1:]} must hold" if value.startswith("@") else "must be"
            self.fail(f'{subject} a JSON object, such as {{"key": "value"}}.', param, ctx)
        return data


def _prices(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> "Prices":
    prices = {}
    for each in given:
        model, _, amounts = each.rpartition("=")
        try:
            price = tuple(map(float, amounts.split(",")))
        except ValueError:
            price = ()
        if not (model and len(price) in (2, 3) and all(0 <= amount < math.inf for amount in price)):
            raise click.BadParameter(f"{each!r} is not MODEL=IN,OUT or MODEL=IN,OUT,CACHED, such as gpt-5=1.25,10.")
        prices[model] = price
    return prices


db_option = click.option(
    "--db",
    metavar="DB",
    shell_complete=files,
    help="A SQLite file or a postgresql:// URL, instead of Backedge's own store.",
)
thread_option = click.option(
    "--thread",
    "thread_id",
    metavar="THREAD",
    shell_complete=thread_names,
    help="The thread to go on with, or to create: a whole id, or `last`.",
)
limit_option = click.option(
    "--recursion-limit", type=click.IntRange(min=1), metavar="N", help="LangGraph's limit on the steps of a run."
)
price_option = click.option(
    "--price",
    "prices",
    multiple=True,
    callback=_prices,
    envvar="BACKEDGE_PRICES",
    metavar="MODEL=IN,OUT[,CACHED]",
    help="Dollars for a million tokens, in place of the estimate from list prices. Once for each model.",
)
pace_option = click.option(
    "--pace", type=click.FloatRange(0, 60), metavar="SECONDS", help="How long to linger on each step; 0 for not at all."
)
python_option = click.option(
    "--python",
    metavar="PATH",
    shell_complete=files,
    help="The interpreter for the target. By default, the first with LangGraph of the activated environment, "
    "the nearest .venv and Backedge's own.",
)
mode_option = click.option(
    "--mode", type=click.Choice(["sync", "async"]), help="Drive the graph as `invoke` or as `ainvoke` does."
)
input_option = click.option("--input", "graph_input", type=Json(), help="The graph's input, or @file.")
config_option = click.option(
    "--config", type=Json(an_object=True), help="A RunnableConfig. Unknown keys go under `configurable`."
)
context_option = click.option("--context", type=Json(), help="The graph's runtime context.")
settings_option = click.option("--settings", type=Json(an_object=True), help="For an example: its settings.")
stream_option = click.option(
    "--stream", is_flag=True, help="Ask chat models to stream, which can change what they return."
)
write_option = click.option(
    "--write", is_flag=True, help="Let a fork or an edit become the head of another program's thread, not of a copy."
)

_RUN_OPTIONS: list[Decorator] = [
    click.argument("target", default=".", shell_complete=files),
    input_option,
    thread_option,
    db_option,
    write_option,
    config_option,
    context_option,
    limit_option,
    python_option,
    mode_option,
    click.option("--own-store", is_flag=True, help="Let the graph write to its own store and use its own cache."),
    price_option,
    click.option("--model", metavar="PROVIDER:NAME", help="For an example: a real chat model."),
    click.option("--base-url", metavar="URL", help="For an example: an OpenAI-compatible server for that model."),
    settings_option,
]
_SESSION_KEYS = ("db", "context", "python", "mode", "stream", "own_store", "write")
_CONFIG_KEYS = {"tags": list, "metadata": dict, "run_name": str, "max_concurrency": int, "recursion_limit": int}
_JSON_TYPES = {list: "a JSON array", dict: "a JSON object", str: "a string", int: "a whole number"}


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `run` and `trace`.

    The command gets `session`, `graph_input` (or ABSENT) and `prices`.
    """

    @functools.wraps(command)
    def with_session(**params: Any) -> None:
        from backedge.service.opening import run_session

        target = params.pop("target")
        config = runnable_config(params.pop("config") or {}, params.pop("recursion_limit"))
        model = {key: value for key in ("model", "base_url") if (value := params.pop(key))}
        settings = (params.pop("settings") or {}) | model
        check_settings(target, settings)
        thread_id = take_thread_id(config, params.pop("thread_id"))
        if params["graph_input"] is None:
            params["graph_input"] = ABSENT
        chosen = {key: params.pop(key) for key in _SESSION_KEYS if key in params}
        session = run_session(target, thread_id=thread_id, settings=settings, config=config, **chosen)
        command(session=session, **params)

    decorated: Callable[..., None] = with_session
    for option in reversed(_RUN_OPTIONS):
        decorated = option(decorated)
    return decorated


def check_settings(target: str, settings: dict[str, Any] | None) -> None:
    if settings and not target.startswith("example:"):
        raise click.UsageError("--model, --base-url and --settings are for examples. Your graph takes --config.")


def take_thread_id(config: dict[str, Any], given: str | None) -> str | None:
    """Removes the thread's id from a config. That of --thread wins."""
    configured = config["configurable"].pop("thread_id", None)
    return str(configured) if given is None and configured is not None else given


def runnable_config(given: dict[str, Any], recursion_limit: int | None) -> dict[str, Any]:
    for key, kind in {"configurable": dict, **_CONFIG_KEYS}.items():
        if given.get(key) is not None and type(given[key]) is not kind:
            raise click.UsageError(f'"{key}" in --config must be {_JSON_TYPES[kind]}.')
    configurable = given.pop("configurable", None) or {}
    config = {key: given.pop(key) for key in _CONFIG_KEYS if key in given}
    config["configurable"] = given | configurable
    if any(key.startswith("checkpoint_") for key in config["configurable"]):
        raise click.UsageError("--config cannot name a checkpoint. `trace --from` forks at one.")
    return config | ({"recursion_limit": recursion_limit} if recursion_limit else {})
