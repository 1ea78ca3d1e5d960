"""The words of model providers: why a reply stopped, what it is billed for, and how a request requires a call.

Tests hold them against the providers' own SDKs.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Any


class Cut(Enum):
    """How a reply ended before it was whole. Each value completes "The reply was cut"."""

    TOKEN_LIMIT = "at a token limit"
    FILTER = "by a filter"
    MALFORMED = "at a malformed call"
    PAUSE = "at a pause, and not continued"
    OTHER = "by its provider"


_STOP_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "finishReason", "done_reason")
_CUT_WORDS = {
    Cut.TOKEN_LIMIT: "length max_tokens max_output_tokens model_length model_context_window_exceeded token_limit "
    "error_limit",
    Cut.FILTER: "content_filter content_filtered guardrail_intervened refusal safety image_safety recitation "
    "image_recitation blocklist prohibited_content image_prohibited_content spii error_toxic language model_armor "
    "escalation pup_limited_disabled",
    Cut.MALFORMED: "malformed_function_call malformed_tool_use unexpected_tool_call",
    Cut.PAUSE: "pause_turn server_timeout compaction continuation",
    Cut.OTHER: "malformed_model_output malformed_response schema_enforcement_failed missing_thought_signature "
    "too_many_tool_calls max_messages reasoning_deadline_exceeded no_image image_other other",
}
_CUTS = {word * times: cut for cut, words in _CUT_WORDS.items() for word in words.split() for times in (1, 2)}
"""Merging a stream's chunks can double the word."""

_TIERS_IN_USAGE = ("flex", "priority")
"""langchain-openai puts these in front of its counts of cached tokens."""
_FREE_CHOICES = ("auto", "none", "validated", "mode_unspecified")
_OVERFLOWS = ("ContextOverflowError", "ContextWindowExceededError", "context_length_exceeded")

MEDIA_BLOCKS = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file", "document")
"""The types of the content blocks that text cannot stand for."""
REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "reasoning_details")
"""The types of the blocks, and the names of the fields, that hold a model's thoughts."""
CACHE_MARKS = ("cache_control", "cachePoint")
"""The keys that end the cached part of a prompt."""


def stop_reason_in(metadata: Mapping[str, Any]) -> str | None:
    """Returns why a reply ended, from its `response_metadata`."""
    reasons = (_at(metadata, "incomplete_details", "reason"), *map(metadata.get, _STOP_REASON_KEYS))
    return next((str(each) for each in reasons if each and isinstance(each, str | Enum)), None)


def how_cut(stop_reason: str | None) -> Cut | None:
    """Returns None for a reply that is whole."""
    return _CUTS.get(stop_reason.lower().rpartition(".")[2]) if stop_reason else None


def token_fields(usage: object, metadata: object) -> dict[str, Any]:
    """Returns the fields of `TokenCounts` that a reply's `usage_metadata` and `response_metadata` give."""

    def detail(key: str) -> int:
        return count if isinstance(count := _at(usage, "input_token_details", key), int) else 0

    def cached(key: str) -> int:
        return detail(key) + sum(detail(f"{tier}_{key}") for tier in _TIERS_IN_USAGE)

    tiers = [tier for tier in _TIERS_IN_USAGE if _at(usage, "input_token_details", tier) is not None]
    # langchain-anthropic counts writes by how long they last, and then zeroes their total.
    for_an_hour = detail("ephemeral_1h_input_tokens")
    fields = {
        "input_tokens": _typed(int, _at(usage, "input_tokens")),
        "output_tokens": _typed(int, _at(usage, "output_tokens")),
        "cached_tokens": cached("cache_read"),
        "cache_written_tokens": max(cached("cache_creation"), detail("ephemeral_5m_input_tokens") + for_an_hour),
        "cache_written_1h_tokens": for_an_hour,
        "service_tier": tiers[0] if tiers else _typed(str, _at(metadata, "service_tier")),
        "speed": _typed(str, _at(metadata, "usage", "speed")),
    }
    return {name: value for name, value in fields.items() if value is not None}


def requires_call(parameters: Mapping[str, Any]) -> bool:
    """Says whether a request leaves the model no choice but to call a tool."""
    choice = (
        parameters.get("tool_choice")
        or _at(parameters, "toolConfig", "toolChoice")
        or _at(parameters, "tool_config", "function_calling_config")
    )
    if isinstance(choice, Mapping):  # Bedrock's has its kind as its only key.
        choice = choice.get("mode") or choice.get("type") or next(iter(choice), None)
    return bool(choice) and str(choice).lower().rpartition(".")[2] not in _FREE_CHOICES


def is_overflow(error: BaseException) -> bool:
    """Says by its class or its code whether a model's error means that the request was too long."""
    return any(
        each in _OVERFLOWS for each in (vars(error).get("code"), *(kind.__name__ for kind in type(error).__mro__))
    )


def _at(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _typed(kind: type, value: object) -> object:
    return value if isinstance(value, kind) else None
