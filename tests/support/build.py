"""Fill a store directly, for tests and benchmarks of what reads it."""

import pandas as pd

from graders.scale import Labels, as_scale
from studies.store import new_traces
from studies.store.grades import add_grades
from studies.store.raters import Rater, register_rater


def put_traces(store, **columns):
    """Store traces from columns of equal length (or single values), and return their ids in that order."""
    traces = pd.DataFrame(columns)
    if "prompt" not in traces:
        traces["prompt"] = [f"question {name}" for name in traces.get("probe_id", traces.index)]
    if "response" not in traces:
        traces["response"] = [f"answer {row}" for row in traces.index]
    identified = new_traces.identify(traces)
    new_traces.add_traces(store, identified)
    return identified["trace_id"].tolist()


def put_grades(
    store, rater, scale, trace_ids, values, *, temperature=None, repeat=0, kind="imported", **columns
):
    """Store a label or score for each trace; a missing value is an unreadable reply."""
    scale = as_scale(scale)
    register_rater(store, Rater(rater, kind, scale))
    field, dtype = ("label", "str") if isinstance(scale, Labels) else ("score", float)
    grades = pd.DataFrame({"trace_id": list(trace_ids), field: pd.Series(list(values), dtype=dtype)})
    status = grades[field].notna().map({True: "ok", False: "unreadable"})
    add_grades(
        store, grades.assign(rater=rater, temperature=temperature, repeat=repeat, status=status, **columns)
    )
