"""The one object that a user holds. It only delegates."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from threadpoolctl import threadpool_limits

from studies.analyses.accuracy.factors import factors
from studies.analyses.accuracy.ranking import rank_judges
from studies.analyses.accuracy.validate import validate
from studies.analyses.agreement.contradictions import contradictions
from studies.analyses.agreement.pair import agreement
from studies.analyses.agreement.panel import panel
from studies.analyses.calibration import apply_thresholds, calibrate
from studies.analyses.comparison import compare_targets, save_baseline
from studies.analyses.improvement.fit import fit_judge
from studies.analyses.improvement.splitting import count_test_scores, split
from studies.analyses.improvement.versions import compare_rubrics
from studies.analyses.rates.attack_success import attack_success
from studies.analyses.rates.corrected_rate import corrected_rate
from studies.analyses.reliability.consistency import consistency
from studies.analyses.reliability.variance import variance
from studies.annotation.audit import audit
from studies.annotation.invitations import invite, revoke
from studies.annotation.queues import queue
from studies.editing.adding_columns import add_columns
from studies.editing.merging import merge
from studies.editing.removing import remove
from studies.editing.renaming import rename
from studies.editing.rescaling import rescale
from studies.editing.sharing import share
from studies.editing.undoing import history, purge, undo
from studies.protocols.drift.running import check_drift
from studies.protocols.gate.running import gate
from studies.protocols.stress.running import stress
from studies.readers.exporting import export
from studies.readers.importing import add_grades, add_traces
from studies.readers.probes import update_probes
from studies.report.conversation import show
from studies.report.overview import overview
from studies.report.page import report
from studies.report.saved_judge import save_judge
from studies.results.result import Result
from studies.runs.batch_files import read_batch, write_batch
from studies.runs.collecting import collect
from studies.runs.grading import grade, prompt
from studies.runs.report import RunReport
from studies.runs.sampling import sample
from studies.selection.grade_table import grades
from studies.selection.majority import add_majority
from studies.store import Store
from studies.store.history import recorded
from studies.store.traces import list_traces

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Found = TypeVar("Found", bound=Result | RunReport)  # a dry run gives a report

ANALYSES: list[str] = []


def _on_store(
    function: Callable[Concatenate[Store, Arguments], Answer],
) -> Callable[Concatenate["Study", Arguments], Answer]:
    """Make a method of a function that takes the store first, with the same signature and help.

    Whatever a call writes is one step of the history.
    """
    as_step = recorded(function)

    @wraps(function)
    def method(study: "Study", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        return as_step(study._store, *args, **kwargs)

    return method


def _analysis(
    function: Callable[Concatenate[Store, Arguments], Found],
) -> Callable[Concatenate["Study", Arguments], Found]:
    """A method that gives a result. It is also a table of the study file, and a command."""
    ANALYSES.append(function.__name__)
    analyse = _on_store(function)

    @wraps(function)
    def method(study: "Study", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Found:
        # Resampling makes many small matrix products. More threads gain nothing, and spin between them.
        with threadpool_limits(1, user_api="blas"):
            result = analyse(study, *args, **kwargs)
        if isinstance(result, Result):
            result.notes.extend(count_test_scores(study._store, function, *args, **kwargs))
        return result

    return method


class Study:
    """Traces, samples and grades in one DuckDB file.

    Args:
        path: the database, such as "pilot.duckdb".
        create: make it if it is missing. With False, a missing one is an error.

    Example:
        >>> study = Study("pilot.duckdb")
        >>> study.add_traces("runs/*.jsonl")
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self._store = Store(path, create=create)

    @property
    def path(self) -> Path:
        """The database file."""
        return self._store.path

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    # Traces and grades, in and out
    add_traces = _on_store(add_traces)
    add_grades = _on_store(add_grades)
    update_probes = _on_store(update_probes)
    traces = _on_store(list_traces)
    show = _on_store(show)
    grades = _on_store(grades)
    export = _on_store(export)

    # Sampling, and calling models
    sample = _on_store(sample)
    grade = _on_store(grade)
    prompt = _on_store(prompt)
    collect = _on_store(collect)
    gate = _analysis(gate)
    stress = _analysis(stress)
    write_batch = _on_store(write_batch)
    read_batch = _on_store(read_batch)

    # Analyses
    overview = _analysis(overview)
    agreement = _analysis(agreement)
    panel = _analysis(panel)
    validate = _analysis(validate)
    rank_judges = _analysis(rank_judges)
    factors = _analysis(factors)
    add_majority = _on_store(add_majority)
    calibrate = _analysis(calibrate)
    apply_thresholds = _on_store(apply_thresholds)
    corrected_rate = _analysis(corrected_rate)
    consistency = _analysis(consistency)
    attack_success = _analysis(attack_success)
    variance = _analysis(variance)
    compare_targets = _analysis(compare_targets)
    save_baseline = _on_store(save_baseline)
    contradictions = _analysis(contradictions)
    report = _on_store(report)

    # Improving a judge, shipping it and watching it
    split = _analysis(split)
    compare_rubrics = _analysis(compare_rubrics)
    fit_judge = _analysis(fit_judge)
    save_judge = _on_store(save_judge)
    check_drift = _analysis(check_drift)

    # Annotating
    audit = _on_store(audit)
    queue = _on_store(queue)
    invite = _on_store(invite)
    revoke = _on_store(revoke)

    # Mending, merging and sharing
    remove = _on_store(remove)
    rename = _on_store(rename)
    rescale = _on_store(rescale)
    add_columns = _on_store(add_columns)
    history = _on_store(history)
    undo = _on_store(undo)
    purge = _on_store(purge)
    merge = _on_store(merge)
    share = _on_store(share)
