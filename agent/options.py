"""The agent's command-line flags. Light to import, because the command that opens the screen uses them."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click

from backedge.agent.settings import RERANK_RELEVANCE, SEMANTIC_RELEVANCE, AgentSettings
from backedge.project.showcase import Settings

_Returned = TypeVar("_Returned")

EXISTING_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)

# No option has a default of its own: what the user leaves out must stay out of the settings.
_OPTIONS = {
    "docs": click.option(
        "--docs",
        type=click.Path(exists=True, file_okay=False, resolve_path=True),
        metavar="DIR",
        help="Search this folder instead of the sample documents.",
    ),
    "glossary": click.option(
        "--glossary", type=EXISTING_FILE, help="A JSON object from readers' words to the documents' words."
    ),
    "top_k": click.option(
        "--top-k",
        type=click.IntRange(min=1),
        metavar="N",
        help=f"Passages to retrieve (default {AgentSettings.top_k}).",
    ),
    "threshold": click.option(
        "--threshold",
        type=click.FloatRange(0, 1),
        metavar="SHARE",
        help=f"Share of the question's terms that the evidence must hold (default {AgentSettings.threshold}). "
        "--semantic and --rerank use --relevance instead.",
    ),
    "max_attempts": click.option(
        "--max-attempts",
        type=click.IntRange(min=1),
        metavar="N",
        help=f"Retrievals before the agent abstains (default {AgentSettings.max_attempts}).",
    ),
    "rewrite": click.option(
        "--no-rewrite", "rewrite", flag_value=False, default=None, help="Abstain on weak evidence instead of retrying."
    ),
    "semantic": click.option(
        "--semantic", is_flag=True, default=None, help="Also search and grade by meaning, with a small local model."
    ),
    "rerank": click.option(
        "--rerank", is_flag=True, default=None, help="As --semantic, and also rank and grade with a cross-encoder."
    ),
    "relevance": click.option(
        "--relevance",
        type=click.FloatRange(0, 1),
        metavar="SCORE",
        help=f"The score that the best passage must reach (default {SEMANTIC_RELEVANCE} with --semantic, "
        f"{RERANK_RELEVANCE} with --rerank).",
    ),
    "embedder": click.option("--embedder", metavar="NAME|DIR", help="The embedding model for --semantic."),
    "reranker": click.option("--reranker", metavar="NAME|DIR", help="The cross-encoder for --rerank."),
    "model": click.option("--model", metavar="PROVIDER:NAME", help="A LangChain chat model, to write the answer."),
    "base_url": click.option("--base-url", metavar="URL", help="An OpenAI-compatible server that has the --model."),
    "llm_grade": click.option("--llm-grade", is_flag=True, default=None, help="Have the model grade the evidence."),
    "llm_rewrite": click.option("--llm-rewrite", is_flag=True, default=None, help="Have the model rewrite the query."),
}


def as_flags(settings: Settings) -> list[str]:
    """The flags that give these settings. Those that no flag sets are left out."""
    flags = ["--no-rewrite"] if settings.get("rewrite") is False else []
    for key, value in settings.items():
        if key in _OPTIONS and key != "rewrite" and value is not None and value is not False:
            flags.append(f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return flags


def agent_options(command: Callable[..., _Returned]) -> Callable[..., _Returned]:
    """Add the agent's flags to a command, which gets those that were given as one JSON dict, `settings`."""

    @functools.wraps(command)
    def with_settings(*args: Any, **params: Any) -> _Returned:
        settings = {key: value for key in _OPTIONS if (value := params.pop(key)) is not None}
        AgentSettings.parse(settings)  # Fail here, before a screen opens or a host starts.
        return command(*args, settings=settings, **params)

    decorated: Callable[..., _Returned] = with_settings
    for option in reversed(_OPTIONS.values()):
        decorated = option(decorated)
    return decorated
