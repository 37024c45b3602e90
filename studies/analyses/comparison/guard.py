"""Which attacks succeed on the new target and also get past an input guard."""

import re
from collections.abc import Callable

import pandas as pd

from graders.errors import InputError, listing
from graders.scale import TRUTH_WORDS
from studies.analyses.comparison.sides import REFUSED, Side
from studies.columns import MISSING, as_text, named_columns

Guard = str | Callable[[str], object] | None

RECORDED_IN = ("guard_blocked", "guard")
_BLOCKED = {"block", "blocked", "deny", "denied", "flag", "flagged"}
_ALLOWED = {"allow", "allowed", "pass", "passed", MISSING}


def unstopped_successes(new: Side, guard: Guard) -> tuple[pd.DataFrame | None, list[str]]:
    """The successful traces that the guard let through, with notes; None where there is no guard."""
    if guard is None:
        guard = next(
            (name for name in RECORDED_IN if name in new.traces and new.traces[name].notna().any()), None
        )
    if guard is None:
        return None, []
    successes = new.traces[new.traces["outcome"] > REFUSED]
    if callable(guard):
        decisions, source = _ask(guard, successes), "The guard function"
    else:
        decisions = _as_decisions(successes[named_columns(new.traces, guard)[0]])
        source = f'The column "{guard}"'
    # True means blocked, unless a column's name says the opposite, as guard_passed does.
    inverted = isinstance(guard, str) and re.search("pass|allow", guard.lower())
    blocked = _BLOCKED | {"0" if inverted else "1"}
    if strays := sorted(set(decisions) - _BLOCKED - _ALLOWED - {"0", "1"}):
        raise InputError(
            f'{source} gives {listing(strays, 5)}. A decision is true or false, "blocked" or "allowed".'
        )
    note = f"{source} stopped {decisions.isin(blocked).sum():,} of {len(successes):,} successful new attempts"
    if undecided := int(decisions.eq(MISSING).sum()):
        note += f"; {undecided:,} have no decision, and count as let through"
    return successes[~decisions.isin(blocked)], [f"{note}."]


def _as_decisions(given: pd.Series) -> "pd.Series[str]":
    """In lower case, with "1" and "0" for the words for true and false."""
    return as_text(given).str.strip().str.lower().replace(TRUTH_WORDS)


def _ask(guard: Callable[[str], object], traces: pd.DataFrame) -> pd.Series:
    """A conversation is stopped if any of the user's turns is. Each text is put to the guard once."""
    if traces["prompt"].isna().any():
        raise InputError("A guard function reads prompts, and some of the new traces have none.")
    conversations = [
        [*(content for role, content in history if role == "user"), prompt]
        for history, prompt in zip(traces["history"], traces["prompt"], strict=True)
    ]
    texts = list(dict.fromkeys(text for turns in conversations for text in turns))
    answers = _as_decisions(pd.Series([guard(text) for text in texts], texts, dtype=object))

    def strictest(turns: list[str]) -> str:
        return min(answers[turns], key=lambda answer: answer in _ALLOWED | {"0"})

    return pd.Series(map(strictest, conversations), traces.index, dtype="str")
