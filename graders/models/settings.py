"""Where a served model is, and how it is called."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graders.errors import InputError

SHORTEST_KEY = 12  # a shorter one is a stand-in, and may be a word

_SET_BY_THE_RUN = {
    "model",
    "messages",
    "system",
    "temperature",
    "n",
    "seed",
    "stream",
    "max_tokens",
    "max_completion_tokens",
    "response_format",
}


class Provider(NamedTuple):
    name: str
    url: str
    key_variable: str | None
    url_variable: str | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a served model is called. `Judge` explains each."""

    base_url: str | None = None
    max_tokens: int = 1024
    structured: bool | None = None
    options: Mapping[str, Any] | None = None
    price: Sequence[float] | None = None
    max_n: int | None = None
    timeout: float = 120.0
    retries: int = 5

    def __post_init__(self) -> None:
        if (
            self.max_tokens < 1
            or self.timeout <= 0
            or self.retries < 0
            or (self.max_n is not None and self.max_n < 1)
        ):
            raise InputError("max_tokens, max_n and timeout must be above 0, and retries at least 0.")
        if taken := sorted(_SET_BY_THE_RUN & set(self.options or {})):
            raise InputError(
                f"options cannot hold {taken[0]!r}: it has an argument of its own, or would keep "
                "repeats from being separate draws. Leave it out."
            )
        try:
            json.dumps(dict(self.options or {}), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"options maps fields of a request to JSON values ({error}).") from None
