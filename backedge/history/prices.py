"""What a model call cost: by the user's prices, or else as an estimate from the table that `genai-prices` bundles."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from backedge.model import Call
from backedge.model.notes import TokenCounts

Prices = Mapping[str, tuple[float, ...]]
"""By model name, dollars for a million tokens: input, output and, if they are priced apart, cached input."""


class Cost(NamedTuple):
    dollars: float
    estimated: bool


def cost_of(call: Call, prices: Prices) -> Cost | None:
    sent, received = call.tokens.input_tokens or 0, call.tokens.output_tokens or 0
    if given := prices.get(call.name):
        return Cost(_at_rates(call.tokens, given), False)
    model, provider, tokens = call.name.removeprefix("models/"), call.settings.provider, call.tokens
    if not (sent or received) or not _is_listed(model, provider):
        return None
    if call.inferred and _is_plain(tokens) and (rates := _flat_rates(model, provider)):
        return Cost(_at_rates(tokens, rates), True)
    from genai_prices import Usage, calc_price

    when = None if call.inferred else datetime.fromtimestamp(call.started_at, UTC)
    terms = {name: each for name, each in (("service_tier", tokens.service_tier), ("speed", tokens.speed)) if each}
    try:
        usage = Usage(
            input_tokens=sent,
            output_tokens=received,
            cache_read_tokens=tokens.cached_tokens,
            cache_write_tokens=tokens.cache_written_tokens,
            cache_write_1h_tokens=tokens.cache_written_1h_tokens,
        )
        price = calc_price(usage, model, provider_id=provider, genai_request_timestamp=when, price_context=terms)
    except ValueError:  # The counts contradict each other.
        return None
    return Cost(float(price.total_price), True)


def _at_rates(tokens: TokenCounts, rates: tuple[float, ...]) -> float:
    for_input, for_output, for_cached, *_ = *rates, rates[0]
    fresh, received = (tokens.input_tokens or 0) - tokens.cached_tokens, tokens.output_tokens or 0
    return (fresh * for_input + tokens.cached_tokens * for_cached + received * for_output) / 1e6


def _is_plain(tokens: TokenCounts) -> bool:
    """Says whether three rates are enough to price these counts."""
    has_terms = tokens.cache_written_tokens or tokens.cache_written_1h_tokens or tokens.service_tier or tokens.speed
    return (
        not has_terms and 0 <= tokens.cached_tokens <= (tokens.input_tokens or 0) and (tokens.output_tokens or 0) >= 0
    )


@lru_cache(maxsize=256)
def _flat_rates(model: str, provider: str | None) -> tuple[float, ...]:
    """Returns today's rates, unless they depend on a call's size. The library takes longer than reading a step does."""
    from genai_prices import Usage, calc_price

    def price(**counts: int) -> float:
        return float(calc_price(Usage(**counts), model, provider_id=provider).total_price)

    def rates(count: int) -> tuple[float, ...]:
        cached = price(input_tokens=count, cache_read_tokens=count)
        return tuple(each * 1e6 / count for each in (price(input_tokens=count), price(output_tokens=count), cached))

    small, large = rates(1_000), rates(100_000_000)
    return large if all(map(math.isclose, small, large)) else ()


@lru_cache(maxsize=256)
def _is_listed(model: str, provider: str | None) -> bool:
    from genai_prices import Usage, calc_price  # It is slow to import, and most threads have no use for it.

    try:
        calc_price(Usage(), model, provider_id=provider)
    except LookupError:
        return False
    return True
