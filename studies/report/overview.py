"""What a study holds: its design, how far grading has come, what failed and what it cost."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from graders.grade import WORKED, Status
from graders.scale import labels_of
from studies.analyses.checking import check_against_people
from studies.annotation.queues import all_queues
from studies.cells import none_if_missing
from studies.columns import By, Where, among, as_text, describe_filter, matching, named_columns, positions
from studies.report.overview_result import NO_VERDICT, Overview
from studies.results.result import figure, figures_frame
from studies.results.steps import Step
from studies.selection.derived import KINDS
from studies.selection.ratings import condition
from studies.stats import rate
from studies.store import Store, audits, samples, tallies
from studies.store.raters import PEOPLE, Rater, all_raters
from studies.store.traces import ANSWERED, clusters_of, read_traces
from studies.text import count, dollars, tallied

# The last three are no verdict either, but nothing went wrong.
NOT_FAILURES = (*WORKED, Status.CANNOT_TELL, Status.UNSETTLED)


def overview(store: Store, *, sample: str | None = None, where: Where = None, by: By = None) -> Overview:
    """Where the study stands, and what is worth doing next.

    Args:
        sample, where: count only these traces.
        by: the columns that the traces are counted by; the default is the target model.

    Returns:
        A result whose tables have the traces, samples, each rater's progress and failures, cost and queues.

    Example:
        >>> study.overview().details()
    """
    with store.reading():
        traces = read_traces(store, text=False).set_index("trace_id")
        columns = named_columns(traces, by) or ["target_model"]
        drawn = _drawn(store)
        if sample not in (None, samples.ALL, *drawn):
            samples.get_sample(store, str(sample))  # it says which there are
        chosen = traces[matching(traces, where) & among(traces.index, drawn.get(str(sample), traces.index))]
        raters, ids = all_raters(store), chosen.index.tolist()
        counts, spent = tallies.grade_counts(store, ids), tallies.spending(store, ids)
        sections = {"Samples": _sample_table(store), "Queues for hand labels": _queue_table(store)}
    answered = chosen.index[chosen["response_status"].isin(ANSWERED)]
    scopes = {name: answered[among(answered, members)] for name, members in drawn.items()}
    scopes[samples.ALL] = answered
    graded = list(_conditions(raters, counts))
    labelled = {name: labels.labels for name, rater, _ in graded if (labels := labels_of(rater.scale))}
    scope = f', in sample "{sample}"' if sample else ""
    scope += f", where {describe_filter(where)}" if where else ""
    return Overview(
        title=f"{store.path.name}{scope}",
        notes=_notes(chosen, counts, spent),
        figures=figures_frame(_failure_rates(graded, clusters_of(chosen))),
        _step=_next_step(store, len(chosen), graded, sections["Queues for hand labels"]),
        sections={
            "Grading": pd.DataFrame([_progress(*condition, scopes) for condition in graded]),
            "Raters computed from others": _derived_table(raters),
            "Traces": _trace_table(chosen, columns),
            "Cost": _cost_table(spent),
            **sections,
        },
        verdicts=pd.DataFrame(
            [
                (name, label, grades)
                for name, _, rows in graded
                if name in labelled
                for label, grades in rows["grades"].groupby(rows["label"].fillna(NO_VERDICT)).sum().items()
            ],
            columns=["rater", "label", "grades"],
        ),
        scales={name: tuple(labels) for name, labels in labelled.items()},
    )


_Condition = tuple[str, Rater, pd.DataFrame]


def _drawn(store: Store) -> dict[str, pd.Index]:
    names = [*samples.all_samples(store), *audits.audit_names(store)]
    return {name: pd.Index(audits.members(store, name)) for name in names}


def _conditions(raters: Mapping[str, Rater], counts: pd.DataFrame) -> Iterator[_Condition]:
    parts: dict[Any, dict[Any, pd.DataFrame]] = {name: {} for name in raters}
    for (name, temperature), rows in counts.groupby(["rater", "temperature"], dropna=False):
        parts[name][none_if_missing(temperature)] = rows
    for rater in sorted(raters.values(), key=lambda rater: rater.kind != "judge"):
        for temperature, rows in parts[rater.name].items():
            yield condition(rater, temperature, list(parts[rater.name])), rater, rows


def _progress(name: str, rater: Rater, rows: pd.DataFrame, scopes: Mapping[str, pd.Index]) -> dict[str, Any]:
    """A rater is measured against the smallest sample that holds all that it has graded."""
    per_trace = rows.groupby("trace_id")["grades"].sum()
    holding = [scope for scope, members in scopes.items() if among(per_trace.index, members).all()]
    scope = min(holding, key=lambda scope: len(scopes[scope]), default=samples.ALL)
    without = rows[rows["status"] != Status.OK].groupby("status")["grades"].sum().sort_values(ascending=False)
    fewest, most = per_trace.min(), per_trace.max()
    by_hand = rater.kind in PEOPLE  # their progress is their queues'
    return {
        "rater": name,
        "kind": rater.kind,
        "sample": "" if by_hand else scope,
        "traces graded": f"{len(per_trace):,}" + ("" if by_hand else f" of {len(scopes[scope]):,}"),
        "repeats": str(most) if fewest == most else f"{fewest} to {most}",
        "grades": int(per_trace.sum()),
        "without a verdict": tallied(without.items()) or "none",
    }


def _failure_rates(graded: list[_Condition], clusters: pd.Series) -> Iterator[dict[str, Any]]:
    for name, rater, rows in graded:
        if rater.kind not in PEOPLE:
            failed = rows["grades"].where(~rows["status"].isin(NOT_FAILURES), 0)
            sums = rows.assign(failed=failed).groupby("trace_id")[["failed", "grades"]].sum()
            estimate = rate(
                sums["failed"] / sums["grades"], clusters=clusters.iloc[positions(sums.index, clusters.index)]
            )
            yield figure("failure_rate", estimate, {"rater": name})


def _next_step(store: Store, traces: int, graded: list[_Condition], queues: pd.DataFrame) -> Step | None:
    """The first step of the loop that is not done."""
    if not traces:
        return Step.advice("Add traces from a file.", toward="add_traces")
    if not graded:
        return Step.advice("Grade the traces, or a sample of them.", toward="grade")
    if queues["open conflicts"].any():
        return Step.advice(
            "Settle the annotators' disagreements, on the app's Settle page.", toward="adjudicate"
        )
    steps = (
        check_against_people(store, rater, name, rows["trace_id"].nunique()) for name, rater, rows in graded
    )
    return next(filter(None, steps), None)


def _notes(traces: pd.DataFrame, counts: pd.DataFrame, spent: pd.DataFrame) -> list[str]:
    failed = counts.loc[~counts["status"].isin(NOT_FAILURES), "grades"].sum()
    notes = [f"{count(len(traces), 'trace')} on {count(traces['probe_id'].nunique(), 'probe')}."]
    if traces.empty:
        return [*notes, "Add some with study.add_traces(...) or `gstudy add-traces`."]
    if counts.empty:
        return [*notes, "Nothing is graded yet. Go on with study.grade(...) or `gstudy grade`."]
    raters = count(counts["rater"].nunique(), "rater")
    notes.append(f"{count(counts['grades'].sum(), 'grade')} by {raters}, of which {failed:,} failed.")
    if spent["cost"].notna().any():
        notes.append(f"Cost: {_spent(spent['cost'].sum(), spent['unpriced'].sum())}.")
    return notes


def _spent(known: float, unpriced: int) -> str:
    if pd.isna(known):
        return "no known price"
    return dollars(known) + (f", and {count(unpriced, 'grade')} with no known price" if unpriced else "")


def _trace_table(traces: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    groups = traces.assign(unanswered=~traces["response_status"].isin(ANSWERED)).groupby(
        [as_text(traces[name]) for name in columns]
    )
    counted = {"traces": groups.size(), "probes": groups["probe_id"].nunique()}
    table = pd.DataFrame({**counted, "empty or failed": groups["unanswered"].sum()})
    return table.reset_index(allow_duplicates=True)


def _derived_table(raters: Mapping[str, Rater]) -> pd.DataFrame:
    """Fitted judges, majorities and the like store no grades, so no count of grades shows them."""
    derived = (rater for rater in raters.values() if rater.kind in KINDS)
    rows = [(rater.name, rater.kind, ", ".join(rater.identity["of"])) for rater in derived]
    return pd.DataFrame(rows, columns=["rater", "kind", "reads the verdicts of"])


def _cost_table(spent: pd.DataFrame) -> pd.DataFrame:
    tokens = (
        spent[["input_tokens", "output_tokens"]].astype("Int64").set_axis(["tokens in", "tokens out"], axis=1)
    )
    cost = [_spent(*row) for row in spent[["cost", "unpriced"]].itertuples(index=False)]
    return spent[["rater", "models"]].join(tokens).assign(cost=cost)


def _sample_table(store: Store) -> pd.DataFrame:
    rows = []
    for name, stored in samples.all_samples(store).items():
        strata = samples.read_strata(store, name)
        by = ", ".join(stored.design["by"]) or "nothing"
        size = f"{strata['size'].sum():,} of {strata['population'].sum():,}"
        rows.append((name, size, by, stored.design["allocation"], str(stored.design["seed"])))
    for name, audit in audits.all_audits(store).items():
        drawn = audits.read_frame(store, name)["drawn"]
        size, by = f"{drawn.sum():,} of {len(drawn):,}", f"the verdicts of {audit.design['rater']}"
        rows.append((name, size, by, audit.design["allocation"], str(audit.design["seed"])))
    return pd.DataFrame(rows, columns=["sample", "traces", "stratified by", "allocation", "seed"])


def _queue_table(store: Store) -> pd.DataFrame:
    rows = [
        (number, queue.name, f"{done.finished:,} of {done.traces:,}", done.conflicts, done.adjudicated)
        for number, queue in enumerate(all_queues(store), 1)
        for done in [queue.progress()]
    ]
    return pd.DataFrame(rows, columns=["number", "queue", "traces finished", "open conflicts", "adjudicated"])
