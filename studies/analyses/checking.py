"""The next step toward checking a judge against people."""

from typing import Any

from studies.results.steps import Step
from studies.results.wording import named
from studies.selection.audit_labels import audit_for
from studies.store import Store, audits
from studies.store.grades import raters_beside
from studies.store.raters import GRADERS, PEOPLE, Rater
from studies.text import numbered

_USUAL_TRACES, _USUAL_PROBES = 200, 75  # in an audit


def people_beside(store: Store, judge: Rater) -> list[str]:
    """The raters that hold people's labels of a judge's traces: the settled one, or else the annotators."""
    beside = raters_beside(store, [judge.name], PEOPLE)
    settled = [rater.name for rater in beside if rater.kind == "settled"]
    return settled[:1] or [rater.name for rater in beside if rater.kind == "annotator"]


def labelled_elsewhere(store: Store, judge: Rater, audit: str | None) -> list[str]:
    """The imported raters that look like people's labels on this audit."""
    return [name for name in audits.imported_for(store, audit) if name != judge.name] if audit else []


def toward_labels(
    store: Store, at: str, audit: str | None, aim: str, traces: int, unit: str = "trace", **design: Any
) -> Step:
    """Have the `audit` labelled or, where there is none, draw one from so many `traces`."""
    if audit is not None:
        return Step("Have people label the audit.", "queue", audit, audit=audit)
    taken = audits.all_designs(store)
    free = next(name for name in numbered("audit") if name not in taken)
    return Step(
        f"Draw {unit}s for people to label, {aim}.",
        "audit",
        at,
        min(traces, _USUAL_TRACES) if unit == "trace" else _USUAL_PROBES,
        unit=None if unit == "trace" else unit,
        name=None if free == "audit" else free,
        **design,
    )


def check_against_people(store: Store, judge: Rater, at: str, graded: int) -> Step | None:
    """Draw an audit of the `graded` traces, have it labelled, or read its labels. `at` is as "flip@0"."""
    name = named(judge.name)
    if judge.kind not in GRADERS or not graded:
        return None
    with store.reading():
        audit = audit_for(store, at)
        people = people_beside(store, judge) or labelled_elsewhere(store, judge, audit)[:1]
        if not people:
            return toward_labels(store, at, audit, f"to learn whether {name} is right", graded)
    reference = people if len(people) > 1 else people[0]
    return Step(f"See how {name} does against people.", "validate", at, reference=reference)
