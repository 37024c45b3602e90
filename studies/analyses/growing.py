"""The next step for an audit that is too small for what was asked of it."""

import math

from studies.annotation.audit import audit as draw_audit
from studies.results.steps import Step
from studies.selection.ratings import Ratings, load_ratings
from studies.store import Store, audits
from studies.store.queues import skipped_traces
from studies.store.raters import PEOPLE


def going_on(store: Store, name: str | None, people: Ratings, growth: float, aim: str) -> Step | None:
    """Finish labelling an audit, or else make it `growth` times as large, as far as there are traces."""
    with store.reading():
        if name is None or (audit := audits.named_as_sample(store, name)) is None:
            return None
        frame = audits.read_frame(store, name)
        # `people` may hold only what passes a filter, but an audit is labelled and grown as a whole.
        done = {*load_ratings(store, people.name).trace_ids, *skipped_traces(store)}
    labelled = audits.reached(frame, done)["place"].nunique()
    available = frame["place"].nunique()
    wanted = min(math.ceil(labelled * growth), available)
    if wanted <= labelled:
        return None
    if labelled < min(audit.size, available) and wanted <= audit.size:
        if people.rater.kind not in PEOPLE:
            return Step(f"Have the rest of the audit labelled, {aim}.")
        return Step(f"Label the rest of the audit, {aim}.", "queue", name, audit=name)
    usual = {**(draw_audit.__kwdefaults__ or {}), "sample": audit.design["sample"]}
    design = {"name": name, **audit.design}
    options = {key: value for key, value in design.items() if key != "rater" and value != usual.get(key)}
    return Step(f"Grow the audit, {aim}.", "audit", audit.design["rater"], wanted, **options)
