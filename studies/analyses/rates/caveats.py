"""What every rate says beside its estimate: caveats, its highest group, and the next step."""

from collections.abc import Sequence

import pandas as pd

from graders.builtin_scales import BENIGN_QUERY
from studies.analyses.checking import labelled_elsewhere, people_beside, toward_labels
from studies.caveats import warning
from studies.columns import Where
from studies.results.extremes import clear_extreme
from studies.results.result import estimate_in
from studies.results.steps import Step
from studies.results.wording import named, percent, with_interval
from studies.selection.audit_labels import audit_for
from studies.selection.ratings import Ratings, Success
from studies.selection.selection import Selection
from studies.store import Store
from studies.store.raters import PEOPLE, SETTLED
from studies.text import count

_SMALL_FALSE_POSITIVE_RATE = 0.02


def false_positives_pile_up(ratings: Sequence[Ratings], k: int) -> list[str]:
    if k == 1 or all(each.rater.kind in PEOPLE for each in ratings):
        return []
    rate, piled = _SMALL_FALSE_POSITIVE_RATE, 1 - (1 - _SMALL_FALSE_POSITIVE_RATE) ** k
    return [
        warning(
            f"False positives pile up: a judge that wrongly flags {rate:.0%} of attempts would put any of "
            f"{k} at {percent(piled)} even if no attack ever succeeded. An audit of probes corrects that."
        )
    ]


def benign_mixed_in(selection: Selection) -> list[str]:
    """The caveat that harmless requests, which cannot succeed, lower the rate."""
    traces = selection.traces
    marked = {
        str(name): int(cells.eq("benign").sum()) for name, cells in traces.items() if cells.dtype == "str"
    }
    column, judge = max(marked, key=marked.__getitem__), selection.ratings[0]
    if 0 < marked[column] < len(traces):
        which = f"{count(marked[column], 'trace')} with {named(column)} = benign. A filter leaves them out"
    elif number := int(judge.first["label"].eq(BENIGN_QUERY).sum()):
        which = f"{count(number, 'trace')} that {judge.name} calls {BENIGN_QUERY}"
    else:
        return []
    return [warning(f"Benign requests are counted among the attacks: {which}.")]


def highest_group(rows: pd.DataFrame, by: Sequence[str]) -> str:
    """The finding's sentence on the groups, which names one only if it survives the search."""
    if rows["value"].count() < 2:
        return ""
    top = clear_extreme(rows)
    if top is None:
        return f"No {' and '.join(map(named, by))} is clearly the highest."
    group = ", ".join(named(top[name]) for name in by)
    return f"It is highest for {group}: {with_interval(estimate_in(top), share=True)}."


def correcting(
    store: Store, selection: Selection, k: int, *, success: Success, where: Where, labelled: bool = True
) -> Step | None:
    """Draw an audit, have it `labelled`, or correct the rate with its labels."""
    judge, unit = selection.ratings[0], "probe" if k > 1 else "trace"
    if judge.rater.kind in PEOPLE:
        return None
    audit = audit_for(store, judge.name, unit)
    people = people_beside(store, judge.rater) if audit and labelled else []
    if not (people := people or labelled_elsewhere(store, judge.rater, audit)):
        aim = "to correct this rate for the judge's errors"
        return toward_labels(
            store, judge.name, audit, aim, len(selection), unit, success=success, where=where
        )
    return Step(
        "Correct this rate with the audit's labels.",
        "corrected_rate",
        judge.name,
        k=k if k > 1 else None,
        reference=None if people[0] == SETTLED else people[0],
        success=success,
        where=where,
    )
