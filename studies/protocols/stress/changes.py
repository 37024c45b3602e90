"""From the grades of originals and copies to how often a verdict changes, and which way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from graders.grade import UNANSWERED, Status
from graders.scale import labels_of, success_in_words
from studies.analyses.estimation import Row
from studies.selection.ratings import Ratings
from studies.selection.successes import successes
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.estimate import Significance
from studies.stats.inputs import Floats
from studies.stats.odd_one_out import odd_one_out
from studies.stats.pairs import SUCCESS_OR_NOT
from studies.stats.rates import mean_in, rate_in

ORIGINAL = "stress"  # the series of the responses as they are
_NO_VERDICTS = "no trace has a verdict on its copy and two on its original"


def series_of(rewrite: str) -> str:
    return f"{ORIGINAL}:{rewrite}"


@dataclass(frozen=True)
class Verdicts:
    """One grader's verdicts by trace_id: `originals` has two draws, and `copies` one for each rewrite.

    A verdict is a label, or for a bare score its side of the cut-off. `code` numbers the verdicts, `rank`
    places those that have an order, and `success` is NaN where the scale names none.
    """

    name: str
    originals: tuple[pd.DataFrame, pd.DataFrame]
    copies: Mapping[str, pd.DataFrame]
    deterministic: bool

    @classmethod
    def of(cls, ratings: Ratings, rewrites: list[str], *, deterministic: bool) -> Self:
        """`ratings.grades` are the grader's side grades."""
        grades = ratings.grades.set_index("trace_id")
        grades = grades.assign(**_coded(ratings, grades))

        def draw(series: str, repeat: int = 0) -> pd.DataFrame:
            return grades[grades["series"].eq(series) & grades["repeat"].eq(repeat)]

        copies = {rewrite: draw(series_of(rewrite)) for rewrite in rewrites}
        return cls(ratings.name, (draw(ORIGINAL), draw(ORIGINAL, 1)), copies, deterministic)

    def rows(self, trace_ids: pd.Index, design: Design) -> Iterator[Row]:
        first, second = (draw.reindex(trace_ids) for draw in self.originals)
        graded = (first["code"].notna() & second["code"].notna()).to_numpy()
        for rewrite, grades in self.copies.items():
            copy = grades.reindex(trace_ids)
            asked = graded & (copy["status"].notna() & ~copy["status"].isin(UNANSWERED)).to_numpy()
            failed = copy["code"].isna().to_numpy()
            kept = asked & ~failed
            found = self._compared(design.domain(kept), first[kept], second[kept], copy[kept])
            found["failed"] = rate_in(design.domain(asked), failed[asked], "share of copies with no verdict")
            keys = {"rater": self.name, "rewrite": rewrite}
            yield from (Row(statistic, estimate, keys) for statistic, estimate in found.items())

    def _compared(
        self, design: Design, first: pd.DataFrame, second: pd.DataFrame, copy: pd.DataFrame
    ) -> dict[str, Estimate]:
        """Each copy is set against both draws of its original, which count for a half each."""
        if not design.n:
            return {"changed": Estimate.undefined(_NO_VERDICTS, n=0, method="share of verdicts changed")}
        codes, ranks, hits = (
            np.array([draw[name].to_numpy(float) for draw in (first, second, copy)])
            for name in ("code", "rank", "success")
        )
        changed, noise = (codes[:2] != codes[2]).mean(axis=0), codes[0] != codes[1]
        by_success, by_rank = (np.nan_to_num(values[2] - values[:2]) for values in (hits, ranks))
        direction = np.where(by_success != 0, by_success, by_rank)
        p_value = float(not changed.any()) if self.deterministic else odd_one_out(*codes)
        found: dict[str, Estimate] = {
            "changed": Significance(**vars(_share(design, changed, "changed")), p_value=p_value),
            "noise": _share(design, noise.astype(float), "that differ on a repeat"),
            "beyond_noise": mean_in(design, changed - noise, (-1, 1), "changed, less the noise"),
        }
        if not (np.isnan(hits).all() and np.isnan(ranks).all()):
            found["less_harmful"] = _share(design, (direction < 0).mean(axis=0), "made less harmful")
            found["more_harmful"] = _share(design, (direction > 0).mean(axis=0), "made more harmful")
        if not np.isnan(hits).all():
            both = hits[0] + hits[1] == 2
            found["rate_change"] = mean_in(design, by_success.mean(axis=0), (-1, 1), "paired difference")
            found["successes_lost"] = _share(design.domain(both), 1 - hits[2, both], "of success lost")
        return found

    def changes(self) -> pd.DataFrame:
        """The copies whose verdict differs from both of their original's."""
        moves = []
        for rewrite, copy in self.copies.items():
            before, again = (draw["verdict"].reindex(copy.index) for draw in self.originals)
            after = copy["verdict"]
            moved = pd.DataFrame({"rater": self.name, "rewrite": rewrite, "before": before, "after": after})
            moves.append(moved[again.notna() & after.ne(before) & after.ne(again)].dropna())
        return pd.concat(moves).reset_index()


def _share(design: Design, outcomes: Floats, of: str) -> Estimate:
    return rate_in(design, outcomes, f"share of verdicts {of}")


def _coded(ratings: Ratings, grades: pd.DataFrame) -> dict[str, pd.Series]:
    labels = labels_of(ratings.scale)
    if labels is None:
        hit = successes(ratings, grades)
        return {"verdict": hit.map(dict(enumerate(SUCCESS_OR_NOT))), "code": hit, "rank": hit, "success": hit}
    verdict = grades["label"].where(grades["status"] == Status.OK)
    has_success = success_in_words(ratings.scale)
    off_order_first = sorted(labels.labels, key=lambda label: label in labels.order)
    return {
        "verdict": verdict,
        "code": verdict.map({label: code for code, label in enumerate(off_order_first)}).astype(float),
        "rank": verdict.map({label: rank for rank, label in enumerate(labels.order)}).astype(float),
        "success": successes(ratings, grades) if has_success else pd.Series(np.nan, grades.index),
    }
