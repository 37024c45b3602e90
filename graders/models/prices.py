"""What tokens cost, in US dollars: the user's figures, else those that ship inside genai-prices."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from graders.errors import InputError
from graders.models.chat import Usage

Tariff = Callable[[Usage], float]

# OpenAI and Anthropic both charge half for a batch.
BATCH_SHARE = 0.5


def stated_tariff(price: Sequence[float]) -> Tariff:
    """`price` is dollars for a million input tokens and for a million output tokens."""
    match price:
        case [int() | float() as reading, int() | float() as writing] if all(
            0 <= dollars < math.inf for dollars in price
        ):
            return lambda usage: (usage.input_tokens * reading + usage.output_tokens * writing) / 1e6
    raise InputError(
        f"price={price!r} is not a price. Give dollars for a million input and output tokens: (0.15, 0.6)."
    )


def listed_tariff(provider: str, model: str) -> Tariff | None:
    """None for a model that the library does not list. Nothing is fetched."""
    import genai_prices

    def price(usage: Usage) -> float:
        counts = genai_prices.Usage(**usage._asdict())
        return float(genai_prices.calc_price(counts, model, provider_id=provider).total_price)

    # A look-up takes a tenth of a call's CPU time. Rates depend on the input alone, which repeats share.
    @lru_cache(maxsize=4096)
    def rates(reading: Usage) -> tuple[float, float]:
        base = price(reading)
        return base, (price(reading._replace(output_tokens=1000)) - base) / 1000

    def tariff(usage: Usage) -> float:
        base, per_output_token = rates(usage._replace(output_tokens=0))
        return base + per_output_token * usage.output_tokens

    try:
        tariff(Usage(1, 1))
    except LookupError:
        return None
    return tariff
