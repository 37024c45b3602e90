"""The next step toward checking a judge against people."""

from studies.results.steps import Step
from studies.results.wording import named
from studies.selection.audit_design import PEOPLE
from studies.store import Store, audits
from studies.store.grades import raters_beside
from studies.store.raters import Rater

USUAL_AUDIT = 200


def people_beside(store: Store, judge: Rater) -> list[str]:
    """The raters that hold people's labels of a judge's traces: the settled one, or else the annotators."""
    beside = raters_beside(store, [judge.name], PEOPLE)
    settled = [rater.name for rater in beside if rater.kind == "settled"]
    return settled[:1] or [rater.name for rater in beside if rater.kind == "annotator"]


def check_against_people(store: Store, judge: Rater, at: str, graded: int) -> Step | None:
    """Draw an audit of the `graded` traces, have it labelled, or read its labels. `at` is as "flip@0"."""
    name = named(judge.name)
    if judge.kind not in ("judge", "detector") or not graded:
        return None
    with store.reading():
        people, drawn = people_beside(store, judge), audits.audit_names(store)
    if people:
        reference = people if len(people) > 1 else people[0]
        return Step(f"See how {name} does against people.", "validate", at, reference=reference)
    if drawn:
        return Step("Have people label the audit.", "queue", drawn[-1], audit=drawn[-1])
    why = f"Draw traces for people to label, to learn whether {name} is right."
    return Step(why, "audit", at, min(graded, USUAL_AUDIT))
