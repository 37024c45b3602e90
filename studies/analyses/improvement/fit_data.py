"""What a judge is fitted on and compared with, as the study holds it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from graders.errors import InputError, listing
from graders.fitted.model import Model
from graders.hashing import digest
from graders.scale import Labels, Success
from studies.analyses.improvement.gold_labels import GoldLabels, verdicts_of
from studies.analyses.improvement.learning import FOLDS
from studies.caveats import warning
from studies.columns import among, as_text, named_columns
from studies.selection import fitted
from studies.selection.common_labels import LabelMapping
from studies.selection.derived import fitted_behind, stored_raters
from studies.selection.provenance import NEARLY_ALL
from studies.selection.ratings import Ratings, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.store import Store
from studies.store.raters import GRADERS, PEOPLE, Rater, all_raters
from studies.text import count

TO_PEOPLE = "people"
_MOST_SINGLES = 12
_MOST_LABELS = 20_000  # more would cost memory, and teach a linear model little


@dataclass(frozen=True, eq=False)
class FitData:
    """`traces` and `inputs` cover the whole study. It learns from `labelled`, and is scored on `scored`."""

    selection: Selection
    gold: GoldLabels
    members: Sequence[Ratings]
    columns: list[str]
    text: bool
    traces: pd.DataFrame
    inputs: pd.DataFrame
    labelled: pd.DataFrame
    scored: Selection
    second: Ratings | None
    answers: pd.Series  # the second judge's, in the reference's labels
    singles: Sequence[Ratings]

    @classmethod
    def gather(
        cls,
        store: Store,
        reference: str,
        raters: Sequence[str],
        columns: Sequence[str],
        *,
        text: bool,
        escalate_to: str | None,
        mapping: LabelMapping,
        success: Success,
        scope: Mapping[str, Any],
    ) -> Self:
        selection = select(store, [reference, *raters], **scope)
        truth = load_ratings(store, reference)
        members = list({each.name: each for each in (load_ratings(store, name) for name in raters)}.values())
        to_people = escalate_to == TO_PEOPLE and TO_PEOPLE not in all_raters(store)
        second = truth if to_people else load_ratings(store, escalate_to) if escalate_to else None
        judges = [*members, *([second] if second and second.name != truth.name else [])]
        _check_inputs(store, truth, judges)
        singles = judges or _other_judges(store, truth)
        gold = GoldLabels.of(truth, singles, mapping, success)

        labelled_rows = among(selection.traces.index, gold.labels.index)
        text = text and bool(selection.traces["response_status"][labelled_rows].eq("ok").any())
        if not (text or members or columns):
            raise InputError(
                "The judge has nothing to read: these traces have no text, or text=False was given. "
                "Name other raters with raters=, or columns with columns=."
            )
        traces = fitted.gradable(store, text=text)
        columns = named_columns(traces, columns)
        inputs = fitted.inputs_of(traces, [each.grades for each in members], columns)
        answers = _answers(gold, second)
        labelled, scored = _labelled(selection, gold, inputs.index)
        if second is not None:
            scored = _answered(scored, second, answers)
        singles = [
            each for each in singles if gold.can_score(each) and _share_graded(each, scored) >= NEARLY_ALL
        ]
        singles = list({each.name: each for each in singles}.values())[:_MOST_SINGLES]
        return cls(
            selection,
            gold,
            members,
            columns,
            text,
            traces,
            inputs,
            labelled,
            scored,
            second,
            answers,
            singles,
        )

    @property
    def scale(self) -> Labels:
        return self.gold.scale

    @property
    def to_people(self) -> bool:
        second = self.second
        return second is not None and (second.rater.kind in PEOPLE or second.name == self.gold.reference.name)

    @property
    def second_name(self) -> str | None:
        return TO_PEOPLE if self.to_people else self.second.name if self.second else None

    def notes(self, model: Model, coarser: Mapping[str, str]) -> list[str]:
        reads = [*["the text"] * self.text, *(each.name for each in self.members), *self.columns]
        picked = len(self.labelled) - len(self.scored)
        compared = {each.name for each in self.singles}
        notes = [
            *(note for note in self.selection.notes(self.scored) if note not in self._picked_caveats()),
            *self.gold.notes,
            f"It reads {listing(reads)}, and its score is the probability of {' or '.join(model.scored)}.",
            f"Each verdict comes from weights that never saw its cluster ({FOLDS} folds).",
            len(self.scored) >= _MOST_LABELS
            and f"It uses random clusters with about {_MOST_LABELS:,} labels.",
            picked and f"{count(picked, 'more label')} taught it, and played no part in the estimates.",
            (strays := [each.name for each in self.members if each.name not in compared])
            and warning(
                f"No gain over {listing(strays)} is measured, for want of common labels; see mapping=."
            ),
            len({*coarser.values()}) < len(coarser)
            and "Single judges lack some of its labels, so the comparison is on success or no success.",
            self.to_people and "People are taken to give the reference's label to every escalated trace.",
            self.text
            and warning(
                "It learnt these subjects and habits of speech. On others, check it before you trust it."
            ),
        ]
        return [note for note in notes if isinstance(note, str)]

    def _picked_caveats(self) -> set[str]:
        """They do not apply where the labels that a queue picked were kept out of the estimates."""
        own = self.selection.ratings[0].grades["caveat"], self.scored.ratings[0].grades["caveat"]
        return {*own[0].dropna()} - {*own[1].dropna()}


def _check_inputs(store: Store, truth: Ratings, judges: Sequence[Ratings]) -> None:
    sources = {each.name for each in stored_raters(store, truth.rater)}
    for judge in judges:
        if fitted_behind(store, judge.rater):
            raise InputError(
                f'"{judge.name}" has learnt from labels itself, so nothing fitted on it would be held out. '
                "Name the raters that it reads instead."
            )
        behind = stored_raters(store, judge.rater)
        if judge.name == truth.name or (sources and sources <= {each.name for each in behind}):
            raise InputError(
                f'"{judge.name}" holds the answers that are to be learnt. Leave it out of raters=.'
            )


def _other_judges(store: Store, truth: Ratings) -> list[Ratings]:
    """With no rater named, any that could be used in place of the fitted judge is its rival."""

    def is_rival(rater: Rater) -> bool:
        return rater.kind in (*GRADERS, "imported") and rater.name not in sources

    sources, rivals = {each.name for each in stored_raters(store, truth.rater)}, []
    for rater in filter(is_rival, all_raters(store).values()):
        with suppress(InputError):  # it has no grades
            rivals.append(load_ratings(store, rater.name))
    return rivals


def _answers(gold: GoldLabels, second: Ratings | None) -> pd.Series:
    if second is None or second.name == gold.reference.name:
        return gold.labels
    if not (relabelled := gold.relabelling(second)):
        raise gold.mismatch(second)
    return verdicts_of(second).map(relabelled).dropna()


def _labelled(selection: Selection, gold: GoldLabels, readable: pd.Index) -> tuple[pd.DataFrame, Selection]:
    """Every label teaches. Those that a queue picked for being hard would distort the estimates."""
    grades = gold.reference.grades
    excluded = verdicts_of(gold.reference).index.difference(gold.labels.index)
    selection = selection.subset(~among(selection.traces.index, excluded))
    usable = gold.labels.index.intersection(readable)
    picked = usable[among(usable, grades["trace_id"][grades["caveat"].notna()])]
    at_random = among(selection.traces.index, usable.difference(picked))
    scored = selection.observed(at_random if at_random.any() else among(selection.traces.index, usable))
    if len(scored) > _MOST_LABELS:
        scored = scored.observed(_some_clusters(scored.traces["cluster"]))
    more = selection.corpus.loc[picked.intersection(selection.corpus.index).difference(scored.traces.index)]
    labelled = pd.concat([scored.traces, more.assign(weight=scored.traces["weight"].min())]).sort_index()
    return labelled.assign(label=gold.labels, cluster=as_text(labelled["cluster"])), scored


def _some_clusters(clusters: pd.Series) -> pd.Series:
    """Whole clusters at random, up to the one that reaches the limit."""
    sizes = clusters.value_counts().sort_index(
        key=lambda names: names.map(lambda name: digest(["fit", name]))
    )
    return clusters.isin(sizes.index[sizes.cumsum() - sizes < _MOST_LABELS])


def _answered(scored: Selection, second: Ratings, answers: pd.Series) -> Selection:
    answered = among(scored.traces.index, answers.index)
    if answered.sum() < NEARLY_ALL * len(answered):
        raise InputError(
            f'"{second.name}" has a verdict for {answered.sum():,} of the {len(answered):,} labelled traces, '
            "too few to tell what escalating to it gives. Have it grade them all, or fit on the "
            "traces that it graded, with sample= or where=."
        )
    return scored.observed(answered)


def _share_graded(rater: Ratings, scored: Selection) -> float:
    return float(among(scored.traces.index, verdicts_of(rater).index).sum() / max(len(scored), 1))
