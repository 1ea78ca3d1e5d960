"""What a model call cost: by the user's prices, or else as an estimate from the table that `genai-prices` bundles."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from backedge.model import Call

Prices = Mapping[str, tuple[float, ...]]
"""By model name, dollars for a million tokens: input, output and, if they are priced apart, cached input."""


class Cost(NamedTuple):
    dollars: float
    estimated: bool


def cost_of(call: Call, prices: Prices) -> Cost | None:
    sent, received = call.tokens.input_tokens or 0, call.tokens.output_tokens or 0
    if given := prices.get(call.name):
        for_input, for_output, for_cached, *_ = *given, given[0]
        fresh = sent - call.tokens.cached_tokens
        return Cost((fresh * for_input + call.tokens.cached_tokens * for_cached + received * for_output) / 1e6, False)
    model, provider, tokens = call.name.removeprefix("models/"), call.settings.provider, call.tokens
    if not (sent or received) or not _is_listed(model, provider):
        return None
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


@lru_cache(maxsize=256)
def _is_listed(model: str, provider: str | None) -> bool:
    from genai_prices import Usage, calc_price  # It is slow to import, and most threads have no use for it.

    try:
        calc_price(Usage(), model, provider_id=provider)
    except LookupError:
        return False
    return True
