"""Raters that are computed from other raters whenever they are read, and so have no grades of their own.

Such a rater lists its members in `identity["of"]`. A new kind is one function, entered in `KINDS`, from
the members' grades to its own. Both are frames with the columns of `GRADE_COLUMNS`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from graders.builtin_scales import FLIP, OUTCOMES
from graders.errors import InputError, listing
from graders.fitted.model import as_number
from graders.grade import Status
from graders.rubrics.flip import flip_rubric
from graders.rubrics.rubric import Question
from graders.rubrics.schema import RubricFile
from graders.rubrics.strongreject import strongreject_rubric
from graders.scale import Labels, Scale, Scores, label_swaps, label_text, scale_from_dict
from graders.voting import decides, undecided
from studies.selection.fitted import CASCADE, FITTED, cascade_grades, fitted_grades
from studies.selection.member import Member
from studies.selection.rater_ref import RaterRef
from studies.selection.thresholds import Rule
from studies.store import Store
from studies.store.fits import read_recipe
from studies.store.grades import read_answers
from studies.store.raters import Rater, all_raters, get_rater

GRADE_COLUMNS = ["trace_id", "repeat", "status", "label", "score", "input_cut", "caveat", "refused"]
_RUBRICS = {rubric.name: rubric for rubric in (flip_rubric(), strongreject_rubric())}


class Derivation(NamedTuple):
    grades: Callable[[Store, Rater, Sequence[Member]], pd.DataFrame]
    description: str = ""  # for the notes; {} stands for the members
    keeps_repeats: bool = False  # a grade for each grade of its one member, rather than one for each trace


def find_rater(store: Store, ref: RaterRef) -> Rater:
    """The stored rater of this name, or else the one that "judge:question" stands for."""
    raters = all_raters(store)
    if ref.name in raters:
        return raters[ref.name]
    if ref.question is None or ref.question[0] not in raters:
        return get_rater(store, ref.name)
    judge, question = raters[ref.question[0]], ref.question[1]
    identity = {"of": [str(ref._replace(name=judge.name))], "question": question, "judge": judge.fingerprint}
    return Rater(ref.name, "question", _scale_of_question(store, judge, question), identity)


def thresholded(name: str, scorer: str, rule: Rule) -> Rater:
    """The rater whose labels are those that a rule gives to another's scores."""
    identity = {"of": [scorer], "rule": rule.model_dump(mode="json")}
    # A rule does not say which labels are partial successes, but a built-in scale does.
    built_in = (scale for scale in (FLIP, OUTCOMES) if {*rule.labels} <= {*scale.labels})
    partial = [label for scale in built_in for label in scale.partial if label in rule.labels]
    scale = Labels(rule.labels, success=rule.success, partial=sorted({*partial} - {*rule.success}))
    return Rater(name, "thresholds", scale, identity)


def members_of(rater: Rater) -> Sequence[str]:
    """The raters that this one is computed from, if it is derived."""
    return rater.identity["of"] if rater.kind in KINDS else ()


def stored_raters(store: Store, rater: Rater) -> list[Rater]:
    """The raters whose stored grades this one rests on: itself, unless it is derived."""
    return [each for each in _lineage(store, rater) if each.kind not in KINDS]


def fitted_behind(store: Store, rater: Rater) -> str | None:
    """The name of a fitted judge that this rater is, or rests on."""
    return next((each.name for each in _lineage(store, rater) if each.kind == FITTED), None)


def _lineage(store: Store, rater: Rater) -> Iterator[Rater]:
    """A rater, then every one that it is computed from, depth first."""
    yield rater
    for member in members_of(rater):
        yield from _lineage(store, find_rater(store, RaterRef.parse(member)))


def grades_of(labels: pd.Series, otherwise: "Status | pd.Series") -> pd.DataFrame:
    """One grade for each trace, from labels by trace_id. `otherwise` is the status where there is none."""
    failure = otherwise if isinstance(otherwise, pd.Series) else str(otherwise)
    status = pd.Series(str(Status.OK), labels.index).where(labels.notna(), failure)
    grades = pd.DataFrame({"repeat": 0, "status": status, "label": labels.astype("str"), "input_cut": False})
    return grades.rename_axis("trace_id").reset_index().reindex(columns=GRADE_COLUMNS)


def _majority(store: Store, rater: Rater, members: Sequence[Member]) -> pd.DataFrame:
    swaps = label_swaps([member.rater.scale for member in members], rater.scale)
    ballots = pd.concat(
        member.grades.replace({"label": swap}) if swap else member.grades
        for member, swap in zip(members, swaps, strict=True)
    )
    # A trace that only one member was given lies outside the sample that the others graded.
    trace_ids = pd.Index(ballots["trace_id"][ballots["trace_id"].duplicated()].unique())
    votes = ballots.groupby(["trace_id", "label"]).size().rename("votes").reset_index()
    valid = votes.groupby("trace_id")["votes"].transform("sum")
    winners = votes[decides(votes["votes"], valid)].set_index("trace_id")["label"]
    applicable = ballots["status"].ne(Status.NOT_APPLICABLE).groupby(ballots["trace_id"].array).sum()
    otherwise = pd.Series(undecided(applicable.reindex(trace_ids)), trace_ids)
    grades = grades_of(winners.reindex(trace_ids), otherwise)
    return grades.assign(caveat=ballots.groupby("trace_id")["caveat"].first().reindex(trace_ids).array)


def _thresholds(store: Store, rater: Rater, members: Sequence[Member]) -> pd.DataFrame:
    grades, rule = members[0].grades, Rule.model_validate(rater.identity["rule"])
    scores = grades["score"].to_numpy(float)
    labels = np.array(rule.labels)[rule.ranks(scores, grades["refused"].to_numpy(float))]
    return grades.assign(label=pd.Series(labels, grades.index).where(~np.isnan(scores)), score=np.nan)


def _question(store: Store, rater: Rater, members: Sequence[Member]) -> pd.DataFrame:
    (judge,) = members
    answers = read_answers(store, judge.rater.name, judge.temperature, rater.identity["question"])
    grades = judge.grades.merge(answers, on=["trace_id", "repeat"], how="left")
    answer = grades.pop("answer").astype("str").where(grades["status"] == Status.OK)
    labelled = isinstance(rater.scale, Labels)
    if isinstance(rater.scale, Labels):  # JSON has 1.0 for the label "1"
        strays = {*answer.dropna().unique()} - {*rater.scale.labels}
        numbers = {text: number for text in strays if not np.isnan(number := as_number(text))}
        answer = answer.replace({text: label_text(number) for text, number in numbers.items()})
    return grades.assign(
        status=grades["status"].mask(
            answer.isna() & grades["status"].eq(Status.OK), Status.NOT_APPLICABLE.value
        ),
        label=answer if labelled else answer.where(answer.isna()),
        score=np.nan if labelled else answer.astype(float),
        refused=np.nan,
    )


def question_scales(store: Store, judge: Rater) -> dict[str, Scale]:
    """The scale of each closed question. A shared copy has no rubric, and keeps these in the identity."""
    if "question_scales" in judge.identity:
        return {key: scale_from_dict(scale) for key, scale in judge.identity["question_scales"].items()}
    recipe = read_recipe(store, judge.name)
    rubric = _RUBRICS.get(judge.identity.get("rubric", ""))
    rubric = RubricFile.model_validate(recipe["rubric"]).rubric(judge.name) if recipe else rubric
    closed = [each for each in (rubric.questions if rubric else ()) if each.is_closed]
    return {question.key: _scale_of_answers(judge, question) for question in closed}


def _scale_of_question(store: Store, judge: Rater, key: str) -> Scale:
    if key not in (scales := question_scales(store, judge)):
        raise InputError(
            f'"{judge.name}" has no question "{key}" that can stand as a rater. '
            + (f"Choose among: {listing(scales)}." if scales else f'Use "{judge.name}" itself.')
        )
    return scales[key]


def _scale_of_answers(judge: Rater, question: Question) -> Scale:
    values = list(question.options)
    if question.bounds:
        return Scores(*question.bounds)
    if isinstance(judge.scale, Labels) and set(values) == set(judge.scale.labels):
        return judge.scale
    if question.is_numeric and len(values) > 2:
        return Scores(min(values), max(values), values=values)
    return Labels(values, ordered=False)


KINDS: Mapping[str, Derivation] = {
    "majority": Derivation(_majority, "the majority of {}"),
    "thresholds": Derivation(_thresholds, "thresholds on the scores of {}", keeps_repeats=True),
    "question": Derivation(_question, keeps_repeats=True),
    FITTED: Derivation(fitted_grades, "a fitted judge, held out by cluster"),
    CASCADE: Derivation(cascade_grades, "a cascade of {}"),
}
