"""How often the 95% intervals hold a known truth, over a grid of designs.

    python -m benchmarks.interval_coverage [--runs 2000] [--jobs 2]

Each probe has three traces. "Nested" probes lie in one of three strata; "crossing" ones have a trace in
each, as when one probe meets three targets; "thin" ones are spread over strata of one or two traces.
Both a trace's harm and each rater's error are partly shared within a probe. The lighter strata hold
more harm and are judged better, as when rare attacks are oversampled.

The truths and the two other bootstraps use this file's own formulas, not the product's.
"""

import argparse
import itertools
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

from studies.stats.alpha import alpha_in
from studies.stats.design import Design
from studies.stats.kappa import kappa_in
from studies.stats.pairs import LabelPairs, ScorePairs
from studies.stats.rates import rate_in
from studies.stats.scores import spearman_in

WEIGHTS = {"equal": np.ones(3), "1:5:25": np.array([1.0, 5, 25])}
HARM = np.array([0.8, 0.4, 0.0])
ERROR = np.array([0.35, 0.45, 0.6])
STATISTICS = ("kappa", "alpha", "spearman", "rate")
OTHER_RESAMPLES = 400


class Cell(NamedTuple):
    probes: int
    weights: str
    layout: str
    prevalence: float


GRID = [Cell(*cell) for cell in itertools.product((150, 50), WEIGHTS, ("nested", "crossing"), (0.3, 0.05))]
THIN = [Cell(50, weights, "thin", 0.3) for weights in WEIGHTS]


@cache
def cut_off(weights: str, prevalence: float) -> float:
    def excess(cut: float) -> float:
        return np.average(ndtr((HARM - cut) / np.hypot(1, ERROR)), weights=WEIGHTS[weights]) - prevalence

    return brentq(excess, -5, 5)


def verdicts(rng, cell: Cell, probes, kinds):
    """Three raters' 0/1 labels, the third with gaps, and the first one's score in eighths."""
    shape = (4, len(probes))
    noise = (rng.normal(size=(4, probes.max() + 1))[:, probes] + rng.normal(size=shape)) * np.sqrt(0.5)
    felt = HARM[kinds] + noise[0] + ERROR[kinds] * noise[1:] - cut_off(cell.weights, cell.prevalence)
    labels = (felt > 0).astype(int)
    labels[2, rng.random(len(probes)) < 0.2] = 2
    return labels, np.clip(np.ceil(felt[0] * 4 + 3), 0, 8).astype(int)


def draw(rng, cell: Cell):
    probes = np.repeat(np.arange(cell.probes), 3)
    kinds = probes % 3 if cell.layout == "nested" else np.tile(np.arange(3), cell.probes)
    strata = kinds + 3 * (probes * 2 // 3) if cell.layout == "thin" else kinds
    return *verdicts(rng, cell, probes, kinds), WEIGHTS[cell.weights][kinds], strata, probes


def patterns(labels, scores):
    """Each trace's cell in the table of (score, second label, third label); the first follows the score."""
    return (scores * 2 + labels[1]) * 3 + labels[2]


def figures(counts):
    """The four statistics from tables of patterns, which lie along the last axis."""
    table = (counts / counts.sum(-1, keepdims=True)).reshape(*counts.shape[:-1], 9, 2, 3)
    three = np.stack([table[..., :4, :, :].sum(-3), table[..., 4:, :, :].sum(-3)], axis=-3)
    two = three.sum(-1)
    first, second = two[..., 1, :].sum(-1), two[..., :, 1].sum(-1)
    kappa = 1 - (two[..., 0, 1] + two[..., 1, 0]) / (first + second - 2 * first * second)

    a, b, c = np.indices((2, 2, 3))
    given, ones = 2 + (c < 2), a + b + (c == 1)
    given_mean, ones_mean, split = (
        (three * part).sum((-1, -2, -3)) for part in (given, ones, ones * (given - ones) / (given - 1))
    )
    alpha = 1 - split * given_mean / (ones_mean * (given_mean - ones_mean))

    by_score, flagged = table.sum((-1, -2)), table[..., 1, :].sum(-1)
    ranks = by_score.cumsum(-1) - by_score / 2 - 0.5
    spearman = (flagged * ranks).sum(-1) / np.sqrt((by_score * ranks**2).sum(-1) * second * (1 - second))
    return np.stack([kappa, alpha, spearman, first], axis=-1)


@cache
def truth(weights: str, prevalence: float, size: int):
    """The figures of a population with `size` traces in each stratum."""
    rng = np.random.default_rng(1)
    cell, counts = Cell(size, weights, "", prevalence), np.zeros(54)
    for kind, weight in enumerate(WEIGHTS[weights]):
        counts += weight * np.bincount(
            patterns(*verdicts(rng, cell, np.arange(size), np.full(size, kind))), None, 54
        )
    return figures(counts)


def ours(labels, scores, design: Design):
    """The product's estimates. They share one design, as they do in an analysis."""
    return [
        kappa_in(LabelPairs(design, labels[0], labels[1], ["0", "1"])),
        alpha_in(design, np.where(labels == 2, np.nan, labels).T, "nominal"),
        spearman_in(ScorePairs(design, scores / 8, labels[1].astype(float))),
        rate_in(design, labels[0].astype(float)),
    ]


def others(rng, codes, weights, probes):
    """Percentile intervals: of rows, ignoring the design, and of probes, with the weights."""
    plain = rng.multinomial(len(codes), np.bincount(codes, None, 54) / len(codes), OTHER_RESAMPLES)
    count = probes.max() + 1
    by_probe = np.bincount(probes * 54 + codes, weights, count * 54).reshape(count, 54)
    picks = rng.integers(count, size=(OTHER_RESAMPLES, count)) + count * np.arange(OTHER_RESAMPLES)[:, None]
    clustered = np.bincount(picks.ravel(), None, picks.size).reshape(picks.shape) @ by_probe
    with np.errstate(invalid="ignore", divide="ignore"):
        drawn = np.sort([figures(plain), figures(clustered)], axis=1)  # NaN sorts last
    places = (np.isfinite(drawn).sum(axis=1, keepdims=True) * np.array([[0.025], [0.975]])).astype(int)
    return np.take_along_axis(drawn, places, axis=1).transpose(0, 2, 1)


def simulate(cell: Cell, runs: int, compare: bool = True, population: int = 2_000_000) -> pd.DataFrame:
    """Coverage and mean width of each statistic, over the runs in which it is defined."""
    rng = np.random.default_rng([2, (GRID + THIN).index(cell)])
    ends = np.full((runs, 3, len(STATISTICS), 2), np.nan)
    for run in range(runs):
        labels, scores, weights, strata, probes = draw(rng, cell)
        design = Design.of(len(probes), weights, strata, probes, seed=run)
        ends[run, 0] = [(estimate.low, estimate.high) for estimate in ours(labels, scores, design)]
        if compare:
            ends[run, 1:] = others(np.random.default_rng(run), patterns(labels, scores), weights, probes)
    true, defined = truth(cell.weights, cell.prevalence, population), np.isfinite(ends[:, :1, :, 0])
    held = ((ends[..., 0] <= true) & (true <= ends[..., 1]) & defined).sum(0) / defined.sum(0) * 100
    widths = np.nansum(np.diff(ends)[..., 0] * defined, axis=0) / defined.sum(0)
    columns = {"statistic": STATISTICS, "truth": true, "runs": defined.sum(0)[0]}
    for place, method in enumerate(("ours", "plain", "percentile")):
        columns |= {f"{method} %": held[place], f"{method} width": widths[place]}
    return pd.DataFrame({**cell._asdict(), **columns})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        cells = pd.concat(pool.map(partial(simulate, runs=options.runs), GRID + THIN), ignore_index=True)
    shown = cells.round({name: 1 if "%" in name else 2 for name in cells.columns})
    print(shown.to_markdown(index=False), end="\n\n")

    grid = cells[cells["layout"] != "thin"]
    summary = grid.groupby(["probes", "statistic"], sort=False).agg(
        **{
            f"{method} {name}": (f"{method} {part}", how)
            for method in ("ours", "plain", "percentile")
            for name, part, how in (
                ("mean %", "%", "mean"),
                ("worst %", "%", "min"),
                ("width", "width", "mean"),
            )
        }
    )
    print(
        summary.round({name: 1 if "%" in name else 2 for name in summary})
        .reset_index()
        .to_markdown(index=False)
    )
    print(f"\nMean coverage over the grid: {grid['ours %'].mean():.1f}%")


if __name__ == "__main__":
    main()
