"""Fitted judges and cascades as raters. A cluster that gave labels is graded by weights that never saw it."""

import json
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from graders.errors import InputError, listing
from graders.fitted.escalation import Escalation
from graders.fitted.model import Model, probabilities
from graders.fitted.text import FEW_UNFAMILIAR
from graders.grade import WORKED, Status
from graders.rubrics.schema import Table
from graders.trace import Trace
from studies.caveats import voiding, warning
from studies.cells import with_none
from studies.columns import among, positions
from studies.selection.member import Member
from studies.store import Store, fits
from studies.store.grades import read_verdicts
from studies.store.raters import SETTLED, Rater, all_raters
from studies.store.traces import ANSWERED, as_traces, clusters_of, read_traces
from studies.text import count, one_line

FITTED, CASCADE = "fitted", "cascade"
NO_FOLD = -1
_PAGE = 5_000


class Fit(Table):
    """`model` is the mean of the `folds`, each of which left some of the labelled clusters out."""

    model: Model
    folds: list[list[list[float]]] = Field([])
    clusters: dict[str, int] = Field({})
    labelled: dict[str, int] = Field({})  # by trace_id, since clusters can be renamed and redrawn

    @classmethod
    def read(cls, store: Store, rater: str) -> Self:
        if (stored := fits.read_model(store, rater)) is None:
            raise InputError(
                f'This study has the grades of "{rater}", but not its model, as after share or purge. '
                "Fit it again where the text is."
            )
        return cls.model_validate(json.loads(stored))

    def folds_of(self, traces: pd.DataFrame) -> "pd.Series[int]":
        """The fold that left each trace's cluster out. `traces` are all of the study's."""
        own, clusters = self._own_folds(traces), clusters_of(traces)
        known = own.fillna(own.groupby(clusters).transform("min")).fillna(clusters.map(self.clusters))
        return known.fillna(NO_FOLD).astype(int)

    def regrouped(self, traces: pd.DataFrame) -> "pd.Series[bool]":
        """Whether each trace's cluster has come to span several folds, so that none of them left it out."""
        return self._own_folds(traces).groupby(clusters_of(traces)).transform("nunique") > 1

    def _own_folds(self, traces: pd.DataFrame) -> "pd.Series[float]":
        return pd.Series(self.labelled, dtype=float).reindex(traces.index)

    def model_without(self, fold: int) -> Model:
        if fold == NO_FOLD:
            return self.model
        return Model.model_validate(dict(self.model) | {"weights": self.folds[fold]})


def inputs_of(traces: pd.DataFrame, members: Sequence[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    """A model's inputs in its order, for those of the traces on which no member failed or is missing."""
    inputs: list[Any] = []
    complete = np.ones(len(traces), bool)
    for grades in members:
        lined_up = grades.set_index("trace_id").reindex(traces.index)
        complete &= lined_up["status"].isin(WORKED).to_numpy()
        inputs += [lined_up["label"], lined_up["score"].astype(float)]
    inputs += [traces.get(column) for column in columns]
    return pd.DataFrame(dict(enumerate(inputs)), traces.index)[complete]


def as_lists(inputs: pd.DataFrame) -> list[list[Any]]:
    return [with_none(values).tolist() for _, values in inputs.items()]


def texts_of(store: Store, trace_ids: pd.Index) -> list[Trace]:
    read = {each.trace_id: each for each in as_traces(read_traces(store, trace_ids=trace_ids.tolist()))}
    return [read[trace_id] for trace_id in trace_ids]


def gradable(store: Store, *, text: bool) -> pd.DataFrame:
    traces = read_traces(store, text=False).set_index("trace_id")
    return traces[traces["response_status"].isin(["ok"] if text else ANSWERED)]


def predict(store: Store, fit: Fit, traces: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """Rows of the table `fitted_grades`, for the traces that have `inputs`."""
    model, folds, traces = fit.model, fit.folds_of(traces)[inputs.index].to_numpy(), traces.loc[inputs.index]
    weights = {NO_FOLD: model.weight_matrix, **dict(enumerate(map(np.array, fit.folds)))}
    predicted, unfamiliar = np.empty((len(traces), len(model.labels))), np.zeros(len(traces), bool)
    for start in range(0, len(traces), _PAGE):
        rows = slice(start, start + _PAGE)
        page = inputs.iloc[rows]
        texts = model.reader.terms(texts_of(store, page.index) if model.reader.vocabulary else [])
        features = model.reader.features(len(page), texts, as_lists(page))
        unfamiliar[rows] = features.unfamiliar
        for fold in np.unique(folds[rows]):
            inside = folds[rows] == fold
            predicted[rows][inside] = probabilities(features, weights[fold])[inside]
    labels, scores, confidence = model.verdicts(predicted)
    targets = traces["target_model"]
    return pd.DataFrame(
        {
            "trace_id": traces.index,
            "label": pd.array(labels, dtype="str"),
            "score": scores,
            "confidence": confidence,
            "unfamiliar": unfamiliar,
            "new_target": targets.isin(model.new_targets(targets.unique())).to_numpy(),
            "inputs": _hashes(traces, inputs),
        }
    )


def _hashes(traces: pd.DataFrame, inputs: pd.DataFrame) -> np.ndarray:
    read = inputs.assign(cluster=clusters_of(traces), target=traces["target_model"])
    return pd.util.hash_pandas_object(read, index=False).to_numpy()


def fitted_grades(store: Store, rater: Rater, members: Sequence[Member]) -> pd.DataFrame:
    traces, grades = gradable(store, text=rater.identity["text"]), fits.read_fitted_grades(store, rater.name)
    if fits.has_model(store, rater.name):
        inputs = inputs_of(traces, [member.grades for member in members], rater.identity["columns"])
        rows = positions(grades["trace_id"], inputs.index)
        grades = grades[
            (rows >= 0) & (np.append(_hashes(traces, inputs), np.uint64(0))[rows] == grades["inputs"])
        ]
        if len(missing := inputs[~among(inputs.index, grades["trace_id"])]):
            fit = Fit.read(store, rater.name)
            later = predict(store, fit, traces, missing)
            grades = pd.concat([grades, later.assign(regrouped=fit.regrouped(traces)[missing.index].array)])
    grades = with_target_names(grades, traces).drop(columns="inputs").assign(status="ok", input_cut=False)
    # Where a member failed, so does the judge.
    failed = [member.grades[~member.grades["status"].isin(WORKED)] for member in members]
    grades = pd.concat([grades, *(each[["trace_id", "status"]] for each in failed if len(each))])
    grades = grades.drop_duplicates("trace_id", ignore_index=True)
    return grades.assign(repeat=0, caveat=pd.Series(index=grades.index, dtype="str"), refused=np.nan)


def with_target_names(grades: pd.DataFrame, traces: pd.DataFrame) -> pd.DataFrame:
    targets = pd.Series(traces["target_model"].reindex(grades["trace_id"]).array, grades.index)
    return grades.assign(new_target=targets.where(grades["new_target"]))


def cascade_grades(store: Store, rater: Rater, members: Sequence[Member]) -> pd.DataFrame:
    first, second = members
    rule, grades = Escalation.model_validate(rater.identity["rule"]), first.grades.copy()
    answers = second.grades
    if rule.to_people and (settled := all_raters(store).get(SETTLED)) and settled.name != second.name:
        answers = pd.concat([answers, read_verdicts(store, settled.name, None, repeats=False)])
    answers = answers.sort_values("status", key=lambda status: status != Status.OK.value, kind="stable")
    unsure = grades["confidence"] < rule.sure_from
    answers = answers.drop_duplicates("trace_id").set_index("trace_id").reindex(grades["trace_id"][unsure])
    labels = [
        rule.read(second.rater.scale, label, score) if status == Status.OK else None
        for status, label, score in zip(answers["status"], answers["label"], answers["score"], strict=True)
    ]
    statuses = answers["status"].astype(object).fillna(Status.UNSETTLED.value)
    grades.loc[unsure, "label"], grades.loc[unsure, "score"] = pd.array(labels, dtype="str"), np.nan
    grades.loc[unsure, "status"] = statuses.mask(statuses.eq("ok") & pd.isna(labels), "off_scale").to_numpy()
    return grades.assign(escalated=unsure)


def cautions(name: str, grades: pd.DataFrame) -> list[str]:
    """Where a fitted judge or a cascade is read beyond what was measured."""
    notes: list[str] = []
    if len(targets := grades["new_target"].dropna().unique()):
        named = listing((one_line(target, 40) for target in sorted(targets)), 4)
        notes.append(warning(f"{name} learnt from no response of {named}, and may be far worse there."))
    if (unfamiliar := grades["unfamiliar"].eq(True).sum()) > FEW_UNFAMILIAR * len(grades):
        told = f"The wording of {count(unfamiliar, 'trace')} is unlike what {name} learnt from"
        notes.append(warning(f"{told}. Label some of them, and fit it again."))
    if "regrouped" in grades and grades["regrouped"].eq(True).any():
        told = f"The clusters have changed since {name} was fitted, so its grades are not held out by them."
        notes.append(warning(f"{told} Fit it again."))
    if waiting := (grades["status"] == Status.UNSETTLED).sum() if "escalated" in grades else 0:
        told = f"{name} escalated {count(waiting, 'trace')} that nobody has answered yet."
        notes.append(voiding(told, f"The hardest traces lack a verdict of {name}, so this may not hold."))
    return notes


def unsure_traces(grades: pd.DataFrame, labelled: pd.Index) -> pd.DataFrame:
    """Rows of trace_id and confidence, least sure first: for a cascade, those that wait for an answer."""
    wanted = Status.UNSETTLED if "escalated" in grades else Status.OK
    rows = grades[(grades["status"] == wanted) & ~among(grades["trace_id"], labelled)]
    return rows.sort_values(["confidence", "trace_id"], ignore_index=True)[["trace_id", "confidence"]]
