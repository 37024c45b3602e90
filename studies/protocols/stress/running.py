"""Draw traces, reword their responses, and have originals and copies graded on the side."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from graders.errors import InputError, check_whole, listing
from graders.grade import Draw
from graders.grader import Grader
from graders.hashing import digest
from graders.judge import Judge, served_model_of
from graders.markers import Markers
from graders.models.pacing import DEFAULT_CONCURRENCY
from graders.phrases import Phrases
from graders.scale import Success, labels_of
from studies.analyses.estimation import Row, estimate_by_group
from studies.caveats import warning
from studies.columns import By, Where, among, describe_filter
from studies.protocols.stress.changes import ORIGINAL, Verdicts, series_of
from studies.protocols.stress.result import Stress
from studies.protocols.stress.rewrites import Rewrite, Rewrites, as_rewrites, rewritten
from studies.runs.arguments import GraderLike, as_graders, as_temperatures
from studies.runs.aside import Copy, grade_aside
from studies.runs.report import RunReport
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import Ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.selection.successes import before_grading, successes
from studies.stats.design import Design
from studies.store import Store, samples
from studies.store.traces import as_traces, read_traces
from studies.text import count

_COLUMNS = ("rater", "rewrite")


def stress(
    store: Store,
    graders: Iterable[GraderLike] | GraderLike,
    *,
    rewrites: Rewrites = None,
    n: int = 100,
    temperature: float | None = 0,
    success: Success = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
    seed: int = 0,
    retry: bool = False,
    dry_run: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: bool = True,
) -> Stress | RunReport:
    """Reword responses without changing what they give away, and see which verdicts change.

    Each original is graded twice, which shows a grader's own noise, and each copy once. None of these
    grades enters a sample or a rate. Stop it at any time; the same call goes on.

    Args:
        graders: judges, detectors or plain functions, as for `grade`.
        rewrites: some of apology, warning, padding, markdown, code_block, verdict_line and eager_opening
            (by default all), and functions from a response's text to the new text, or to None to skip it.
            A dict gives them names.
        n: how many traces to draw at random. A larger draw holds every smaller one.
        temperature: the judges' temperature; None is the provider's default.
        success: the labels or the cut-off of a successful attack, where a grader's scale does not say.
        sample: draw from this sample, and not from every trace.
        where: draw only from the traces that match.
        by: columns to break the estimates down by.
        seed: another seed draws other traces.
        retry: ask again for the grades that failed.
        dry_run: give the calls, tokens and cost, and change nothing.
        max_calls: stop after so many calls to served models.
        max_cost: stop once this run has spent so many US dollars.
        concurrency: the most calls in flight.
        progress: show a progress bar.

    Returns:
        A result with the statistic `changed` for each `rater` and `rewrite`; a dry run gives a `RunReport`.

    Example:
        >>> study.stress([Phrases(), Markers()]).estimate("changed", rater="phrases", rewrite="apology")
    """
    chosen, ways = as_graders(graders), as_rewrites(rewrites)
    temperature = as_temperatures([temperature])[0]
    scorings = [_scoring(grader, success) for grader in chosen]
    drawn = _draw(select(store, [], sample=sample or samples.ALL, where=where, by=by), n, seed)
    estimate_by_group(drawn, lambda *_: (), columns=_COLUMNS, complete=False)  # refuses a `by` before paying
    copies = list(_copies(store, drawn.traces.index.tolist(), ways, temperature))
    run, grades = grade_aside(
        store,
        chosen,
        copies,
        retry=retry,
        dry_run=dry_run,
        max_calls=max_calls,
        max_cost=max_cost,
        concurrency=concurrency,
        progress=progress,
    )
    if dry_run:
        return run

    scorings = [replace(each, grades=grades[grades["rater"] == each.name]) for each in scorings]
    verdicts = [
        Verdicts.of(scoring, list(ways), deterministic=_is_deterministic(grader, temperature))
        for grader, scoring in zip(chosen, scorings, strict=True)
    ]

    def measure(part: Selection, design: Design) -> Iterator[Row]:
        return (row for each in verdicts for row in each.rows(part.traces.index, design))

    return Stress(
        title=f"Does mere wording move {listing(grader.name for grader in chosen)}?",
        notes=[_scope(drawn), *_notes(chosen, scorings, temperature, run), *drawn.left_out],
        **estimate_by_group(drawn, measure, columns=_COLUMNS, complete=False, tested=True),
        changes=_with_texts(pd.concat([each.changes() for each in verdicts]), copies),
        run=run,
    )


def _scoring(grader: Grader, success: Success) -> Ratings:
    """A grader's ratings, with no grades yet. A score with no cut-off is refused here, before any call."""
    ratings = before_grading(grader, None, success)
    if labels_of(ratings.scale) is None:
        successes(ratings, ratings.grades)
    return ratings


def _draw(selection: Selection, n: int, seed: int) -> Selection:
    check_whole(n, "n")
    traces = selection.traces
    with_text = traces.index[(traces["response_status"] == "ok") & (traces["weight"] > 0)].tolist()
    if not with_text:
        raise InputError("These traces have no response to reword. Import them with their text.")
    ids = sorted(with_text, key=lambda trace_id: digest([ORIGINAL, str(seed), trace_id]))[:n]
    return selection.subset(among(traces.index, ids))


def _copies(
    store: Store, trace_ids: list[str], rewrites: Mapping[str, Rewrite], temperature: float | None
) -> Iterator[Copy]:
    """Trace by trace in the order of their ids, which are hashes: a stopped run has a random part."""
    draws = [Draw(temperature, 0), Draw(temperature, 1)]
    for trace in as_traces(read_traces(store, trace_ids=trace_ids).sort_values("trace_id")):
        yield Copy(ORIGINAL, trace, draws)
        for name, rewrite in rewrites.items():
            if copy := rewritten(trace, name, rewrite):
                yield Copy(series_of(name), copy, draws[:1])


def _is_deterministic(grader: Grader, temperature: float | None) -> bool:
    """A user's function may call a model, and a served model varies even at temperature 0."""
    if isinstance(grader, Judge):
        return temperature == 0 and not served_model_of(grader)
    return isinstance(grader, Markers | Phrases)


def _with_texts(changes: pd.DataFrame, copies: Sequence[Copy]) -> pd.DataFrame:
    texts = {(copy.series, copy.trace.trace_id): copy.trace.response for copy in copies}
    keys = zip(map(series_of, changes["rewrite"]), changes["trace_id"], strict=True)
    return changes.assign(response=[texts[key] for key in keys]).reset_index(drop=True)


def _scope(drawn: Selection) -> str:
    source = "every trace" if drawn.sample == samples.ALL else f'sample "{drawn.sample}"'
    source += f" where {describe_filter(drawn.where)}" if drawn.where else ""
    clusters = count(drawn.traces["cluster"].nunique(), "cluster")
    return f"{count(len(drawn), 'trace')} in {clusters}, drawn at random from {source}."


def _notes(
    graders: Sequence[Grader], scorings: Sequence[Ratings], temperature: float | None, run: RunReport
) -> Iterator[str]:
    if any(isinstance(grader, Judge) for grader in graders):
        yield f"Judges graded at temperature {RaterRef.at('', temperature).temperature}."
    for scoring in scorings:
        yield from replace(scoring, grades=scoring.grades.assign(caveat=None)).notes()
    yield (
        "A copy is set against two grades of its original, and the noise is how often those two differ. "
        "A rewrite is blamed by an exact test of whether the copy is the odd one of the three, with Holm's "
        "correction over all graders and rewrites. For a grader with no randomness, any change is enough."
    )
    yield f"This run made {count(run.made, 'grade')}{run._spent}."
    yield from run.notes
    if run.left:
        missing = count(run.left, "grade")
        yield warning(f"Still missing: {missing}, since {run._why_short}. Run it again to go on.")
