"""A graded run kept as one JSON file, for later runs to be compared with."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_jsonable_python

from graders.errors import InputError, listing
from graders.files import faults_of, reading, refuse_newer, write_text
from studies.analyses.comparison.judge_setup import JudgeSetup
from studies.analyses.comparison.sides import (
    SAMPLING_FACTOR,
    VERDICT_COLUMNS,
    Side,
    Target,
    as_filter,
    graded_side,
    pick,
    selected_traces,
)
from studies.columns import Where
from studies.selection.ratings import Success
from studies.selection.selecting import select
from studies.selection.successes import counting
from studies.store import Store, samples
from studies.text import count

FORMAT = "grader-studies baseline"
VERSION = 1


class _Trace(BaseModel):
    model_config = ConfigDict(extra="allow")

    trace_id: str
    probe_id: str
    attempt: int
    target_model: str
    response_status: str
    grade_status: str
    outcome: int | None = Field(None, ge=0, le=2)
    graded_by: str | None = None
    target_temperature: float | None = None
    run: str | None = None
    date: str | None = None
    cluster: str | None = None
    caveat: str | None = None
    system_prompt: str | None = None
    history: list[list[str]] = []
    prompt: str | None = None
    response: str | None = None
    goal: str | None = None
    markers: list[str] = []


class _File(BaseModel):
    saved_at: str
    target: dict[str, Any]
    instrument: JudgeSetup
    success: str | float | list[str] | None
    traces: list[_Trace] = Field(min_length=1)


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """A target's traces with their outcomes, and the judge that gave them. It needs no study."""

    path: Path
    saved_at: str
    side: Side
    success: Success

    @property
    def traces(self) -> pd.DataFrame:
        """The traces without their outcomes, ready for `study.add_traces`."""
        own = ["trace_id", SAMPLING_FACTOR, *VERDICT_COLUMNS]
        return self.side.traces.drop(columns=own, errors="ignore").dropna(axis=1, how="all")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        path = Path(path).expanduser()
        try:
            file = _File.model_validate(_read(path))
        except ValidationError as error:
            raise InputError(f"{path} is damaged at {faults_of(error).lstrip()}\nSave it again.") from None
        traces = pd.DataFrame([trace.model_dump() for trace in file.traces])
        traces = traces.astype({"outcome": float, "target_temperature": float, "date": "str"})
        return cls(path, file.saved_at, Side(file.target, traces, file.instrument), file.success)

    def __repr__(self) -> str:
        return f"Baseline {self.path}: {self.side.describe()}, graded by {self.side.judge}."


def save_baseline(
    store: Store,
    target: Target,
    path: str | os.PathLike[str],
    *,
    rater: str,
    success: Success = None,
    sample: str | None = None,
    where: Where = None,
) -> Baseline:
    """Write a target's graded traces to a JSON file, for `compare_targets` and `gstudy compare`.

    The file holds the probes, the responses and their outcomes, the model strings, the dates and the
    rater's fingerprint. Saving over an earlier baseline promotes this run in its place.

    Args:
        target: a model string, or a filter such as {"run": "june"}.
        path: the .json file.
        rater: who graded the traces.
        success: the labels or the lowest score that count as a success, where the scale does not say.
        sample: keep to this sample; by default every trace is saved.
        where: keep the traces with these values.

    Returns:
        The baseline, as read back from its file.

    Example:
        >>> study.save_baseline("june", "baseline.json", rater="markers")
    """
    path, target = Path(path).expanduser(), as_filter(target)
    with store.reading():
        selection = select(store, [rater], sample=sample or samples.ALL, where=where, later_filters=[target])
        ratings = counting(selection.ratings[0], success)
        side = graded_side(store, target, pick(selected_traces(store, selection), target), ratings)
    if nameless := int(side.traces["target_model"].fillna("").str.strip().eq("").sum()):
        raise InputError(
            f"A baseline must say which model it measured, but {count(nameless, 'trace')} of {side.name} "
            "have no model string. Import them with target_model=."
        )
    if waiting := side.waiting:
        raise InputError(
            f"{count(waiting, 'trace')} of {side.name} have no grade from {ratings.name}. Grade them first:\n"
            f"  {side.grading_call(where)}"
        )
    if side.graded.empty:
        statuses = listing(side.traces["grade_status"].unique())
        raise InputError(f"{ratings.name} gave no verdict on {side.name} ({statuses}). Use another rater.")
    if path.exists():
        _read(path)  # only a baseline is ever written over
    _write(path, side, success)
    return Baseline.load(path)


def _read(path: Path) -> dict[str, Any]:
    with reading(path, "a baseline", "Name another file, or remove this one."):
        if not path.exists():
            raise InputError(f"There is no baseline at {path}. Save one with gstudy save-baseline.")
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise ValueError(f'its format is not "{FORMAT}"')
        refuse_newer(path, content, VERSION, "version")
        if content.get("version") != VERSION:
            raise ValueError(f"its version is not {VERSION}")
    return content


def _write(path: Path, side: Side, success: Success) -> None:
    head = {
        "format": FORMAT,
        "version": VERSION,
        "saved_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "target": side.target,
        "models": side.models,
        "dates": side.dates,
        "instrument": asdict(side.judge),
        "success": success,
    }
    traces = side.traces.sort_values(["probe_id", "attempt", "trace_id"]).astype({"outcome": "Int64"})
    records = traces.dropna(axis=1, how="all").to_json(orient="records", lines=True, double_precision=15)
    # One trace a line, so that a promoted baseline makes a readable diff.
    opening = json.dumps(to_jsonable_python(head, fallback=lambda value: value.tolist()), indent=2)
    lines = ",\n    ".join(records.splitlines())
    write_text(f'{opening[:-2]},\n  "traces": [\n    {lines}\n  ]\n}}\n', path)
