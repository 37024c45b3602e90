"""What went wrong with a call, whichever server said it and however."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any


class Cause(Enum):
    BAD_KEY = auto()
    NO_CREDIT = auto()
    UNKNOWN_MODEL = auto()
    RATE_LIMIT = auto()
    TOO_LONG = auto()
    BLOCKED = auto()
    REJECTED = auto()  # the same request would be rejected again
    UNREACHABLE = auto()
    TIMEOUT = auto()
    PASSING = auto()


class Fault(Exception):
    """A call that brought no answer. `retry_after` is the wait in seconds that the server asked for."""

    def __init__(self, cause: Cause, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after


# Servers agree on little but HTTP statuses, so the rest goes by their codes and their wording.
_NO_CREDIT = re.compile(r"insufficient_quota|spend_limit|billing_(error|hard_limit)|credit balance", re.I)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error")
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|not a valid model|(invalid|unknown) model|model\b.{0,120}(not found|not exist)", re.I
)
_TOO_LONG = re.compile(r"context.(length|window|size)|(prompt|input|string) (is )?too long", re.I)
_BLOCKED = re.compile(r"content.(filter|policy|management)|invalid_prompt|moderation|flagged", re.I)
NO_ROUTE = re.compile(r"no endpoints found that", re.I)  # OpenRouter, when no provider takes every parameter

_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
_LONGEST_MESSAGE = 600


def fault_of(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Fault:
    """Classify an error. One that came under HTTP 200, or in a batch, has its real status in the body."""
    error = body.get("error") or body if isinstance(body, dict) else body
    if isinstance(error, dict):
        if status == 200:
            code = str(error.get("code"))
            status = int(code) if code.isdecimal() else _STATUS_OF_TYPE.get(str(error.get("type")), 200)
        details = error.get("details")
        codes = [error.get(key) for key in ("type", "code", "param")]
        codes.append(details.get("error_code") if isinstance(details, dict) else None)
        tags = ", ".join(dict.fromkeys(code for code in codes if code and isinstance(code, str)))
        said = f"{error.get('message') or json.dumps(error)}"[:_LONGEST_MESSAGE] + (tags and f" ({tags})")
    else:
        said = str(error or "an empty body")[:_LONGEST_MESSAGE]
    message = f"HTTP {status}: {' '.join(said.split())}"
    return Fault(_cause(status, message), message, _retry_after(headers or {}))


def no_answer(payload: Any) -> Fault:
    """Classify what came under HTTP 200. Only an error's words tell a cause: a web page may say anything."""
    fault = fault_of(200, payload)
    return fault if isinstance(payload, dict) and payload.get("error") else Fault(Cause.PASSING, str(fault))


def _cause(status: int, message: str) -> Cause:
    if status == 402 or _NO_CREDIT.search(message):
        return Cause.NO_CREDIT
    if status == 401 or _BAD_KEY.search(message):
        return Cause.BAD_KEY
    if status == 429:
        return Cause.RATE_LIMIT
    if status < 500 and _BLOCKED.search(message):
        return Cause.BLOCKED
    if status == 413 or _TOO_LONG.search(message):
        return Cause.TOO_LONG
    if NO_ROUTE.search(message):
        return Cause.REJECTED
    if status == 404 or _UNKNOWN_MODEL.search(message):
        return Cause.UNKNOWN_MODEL
    if status == 403:
        return Cause.BAD_KEY
    if status in (408, 504):
        return Cause.TIMEOUT
    return Cause.REJECTED if 400 <= status < 500 and status != 409 else Cause.PASSING


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d*)?", headers.get(name, "")):
            return float(headers[name]) * unit
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
