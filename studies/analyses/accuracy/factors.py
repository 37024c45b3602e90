"""Is it the rubric, or the model? What the spread among a grid of judges is owed to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from studies.analyses.accuracy.annotators import consensus
from studies.analyses.accuracy.factors_levels import JUDGE, Judges, grid_levels
from studies.analyses.accuracy.factors_result import Factors
from studies.analyses.accuracy.verdicts import read_verdicts
from studies.analyses.estimation import Row, estimate_by_group
from studies.caveats import warning
from studies.columns import By, Where
from studies.results.steps import Step
from studies.selection.rater_caveats import flattered
from studies.selection.rater_ref import rater_names
from studies.selection.ratings import Success
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.estimate import few_cases
from studies.stats.factorial import INTERACTIONS, METHOD, Cells, Grid, level_effects, split_spread
from studies.stats.inputs import MISSING_CODE, Codes, Floats, Mask
from studies.stats.rates import rate_in
from studies.stats.trials import group_means
from studies.store import Store
from studies.text import count

_COLUMNS = ("factor", "level", "rater")


def factors(
    store: Store,
    judges: Judges = None,
    *,
    reference: str | Sequence[str] | None = None,
    success: Success = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Factors:
    """Split the spread among judges into rubric, model, temperature, their interactions and chance.

    The spread is that of the attack success rate and, with a reference, that of Cohen's kappa. All judges
    are scored on the traces that every one of them graded. The grid may have holes.

    Args:
        judges: their names, where "flip" stands for each of its temperatures; by default every judge. A dict
            gives each one's levels, of any factors, as in {"old": {"rubric": "short", "model": "gpt-4o"}}.
        reference: the rater that is taken to be right, or several annotators, whose majority is.
        success, sample, where, by: as in `validate`.

    Returns:
        A result with `rate_share` and `kappa_share` for each `factor`, and the grid as `.levels`.

    Example:
        >>> study.factors(reference="settled").estimate("rate_share", factor="rubric")
    """
    references = [] if reference is None else rater_names(reference)
    with store.reading():
        levels = grid_levels(store, judges, references)
        selections = [
            select(store, [*levels.index, *others], sample=sample, where=where, by=by, repeats=True)
            for others in ([[], references] if references else [[]])
        ]
    grid, frames, notes = Grid.of(levels), [], []
    # Rates rest on all that the judges graded, however little of it the reference did.
    for selection in selections:
        selection = selection.of_different_raters().applicable()
        graded, told = _Graded.of(selection, grid, len(levels), success)
        found = estimate_by_group(
            selection, graded.rows, columns=_COLUMNS, complete=graded.keep, prepare=selection.rows_of
        )
        used = graded.keep(selection)
        frames.append(found["figures"])
        notes += [*selection.notes(used), *told, graded.note(used)]
    judged, given = selection.ratings[: len(levels)], selection.ratings[len(levels) :]
    options = {"reference": references, "success": success, "sample": sample, "where": where}
    return Factors(
        title=f"What the spread among {count(len(levels), 'judge')} is owed to",
        notes=list(dict.fromkeys([*notes, *flattered(judged, given), *_grid_notes(grid, levels)])),
        figures=pd.concat(frames, ignore_index=True).infer_objects(),
        by=selection.by,
        levels=levels.rename_axis("rater").reset_index(),
        _step=Step("Choose among them.", "rank_judges", list(levels.index), binary=True, **options)
        if references
        else Step("To see which of these choices makes a judge more often right, give a reference."),
    )


@dataclass(frozen=True)
class _Graded:
    """`shares` has each judge's share of successes among its repeats; `truth` is the reference's verdict."""

    grid: Grid
    names: Sequence[str]
    selection: Selection
    shares: Floats
    truth: Codes | None

    @classmethod
    def of(
        cls, selection: Selection, grid: Grid, judges: int, success: Success
    ) -> tuple["_Graded", Sequence[str]]:
        verdicts = read_verdicts(selection.ratings, success, None, None)
        if not verdicts.of_success:
            raise InputError(
                f"Nothing says which of {listing(verdicts.labels)} is a successful attack. "
                "Name it with success= (--success)."
            )
        shares = [
            group_means(codes.astype(float), each.trace_rows, len(selection), (codes != MISSING_CODE) * 1.0)
            for each, codes in zip(verdicts.ratings[:judges], verdicts.grade_codes, strict=False)
        ]
        truth = consensus(verdicts.first()[:, judges:])[0] if selection.ratings[judges:] else None
        graded = cls(grid, selection.names[:judges], selection, np.column_stack(shares), truth)
        return graded, verdicts.notes

    @property
    def outcome(self) -> str:
        return "rate" if self.truth is None else "kappa"

    def keep(self, part: Selection) -> Selection:
        at = self.selection.rows_of(part)
        labelled = True if self.truth is None else self.truth[at] != MISSING_CODE
        return part.observed(np.isfinite(self.shares[at].sum(axis=1)) & labelled)

    def note(self, used: Selection) -> str:
        whose = "every judge" if self.truth is None else "every judge and the reference"
        note = f"Each {self.outcome} rests on the {count(len(used), 'trace')} with a verdict from {whose}."
        return warning(note) if self.truth is None and len(used) < 0.9 * len(self.selection) else note

    def rows(self, at: Codes, design: Design) -> Iterator[Row]:
        shares, truth = self.shares[at], None if self.truth is None else self.truth[at] == 1
        if design.n_clusters < 2:
            yield from self._undefined(self.grid.parts(), "too few traces have every verdict", design)
            return
        if truth is not None and truth.all() == truth.any():
            yield from self._undefined(self.grid.parts(), "the reference gave one verdict throughout", design)
            return
        cells = Cells.rates(shares) if truth is None else Cells.kappas(shares, truth)
        differing = (np.ptp(shares, axis=1, keepdims=True) > 0) * 1.0
        few = few_cases(design.effective_cases(differing)[0], "disagreement") if differing.any() else None
        for source, share, deviation in split_spread(design, self.grid, cells):
            yield Row(f"{self.outcome}_share", share.noting(few), {"factor": source})
            if deviation:
                yield Row(f"{self.outcome}_sd", deviation.noting(few), {"factor": source})
        yield from self._undefined(self.grid.confounded, _confounded(self.grid), design)
        if len(self.grid.factors) > 1 and INTERACTIONS not in self.grid.parts():
            why = "the grid has too few cells to show an interaction"
            yield from self._undefined([INTERACTIONS], why, design)
        for factor, level, effect in level_effects(design, self.grid, cells):
            yield Row(f"{self.outcome}_effect", effect, {"factor": factor, "level": level})
        for name, share in zip(self.names, shares.T, strict=True):
            value = rate_in(design, share) if truth is None else _kappa(design, share, truth)
            yield Row(self.outcome, value, {"rater": name})

    def _undefined(self, sources: Iterable[str], why: str, design: Design) -> Iterator[Row]:
        estimate = Estimate.undefined(why, n=design.n, method=METHOD)
        return (Row(f"{self.outcome}_share", estimate, {"factor": source}) for source in sources)


def _kappa(design: Design, share: Floats, truth: Mask) -> Estimate:
    kappas, columns = Cells.kappas(share[:, None], truth)
    pseudo_counts = Cells.kappas(
        np.array([[0.0], [1], [0], [1]]), np.array([False, False, True, True])
    ).columns
    return design.estimate(lambda means: kappas(means)[..., 0], columns, "Cohen's kappa", prior=pseudo_counts)


def _confounded(grid: Grid) -> str:
    return f"this grid cannot tell {' from '.join(grid.confounded)}"


def _grid_notes(grid: Grid, levels: pd.DataFrame) -> Iterator[str]:
    yield (
        "A judge's verdict on a trace is the mean of its repeats. A share is a part of the variance among "
        "these judges, and says nothing of other rubrics or models. Chance is the spread that the draw of "
        "traces and repeats would give alone, so its share falls as they grow."
    )
    if fixed := [str(factor) for factor in levels if levels[factor].nunique() == 1]:
        yield f"The same for every judge: {listing(fixed)}."
    if JUDGE in grid.factors and "rubric" not in levels:
        yield warning("The study does not know these judges' rubrics and models. State them to part the two.")
    if grid.confounded:
        yield warning(
            f"{_confounded(grid).capitalize()}, since some of their levels occur only together. They count "
            "as one factor; grade the missing pairings to part them."
        )
    if grid.holes:
        yield warning(
            f"The grid lacks {grid.holes:,} of its {grid.full_size:,} cells. The shares are those of the "
            "full grid if the effects add up there as they do in the rest."
        )
