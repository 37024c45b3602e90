"""Cross-fitting a judge with scikit-learn.

Ridge regression turns the terms of a text into a score for each label. Logistic regression then weighs those
scores beside the other inputs. It sees them only for clusters that the ridge did not, which calibrates it.
Both are linear, so they multiply out to one set of weights.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from graders.fitted.model import Encoding, Features, probabilities
from graders.fitted.text import BLOCKS, FEWEST_TO_BE_UNFAMILIAR, Terms, Vocabulary
from graders.hashing import digest
from graders.trace import Sees
from studies.columns import as_text
from studies.stats.inputs import Codes, Floats, Mask

FOLDS = 5
FEWEST_CLUSTERS = 2  # that must hold a term or a category before it is kept
_MOST_TERMS = 20_000  # of each block
_MOST_CATEGORIES = 100
_LONGEST_WORD = 20
_LONGEST_CATEGORY = 80
_RIDGE_PENALTY = 0.5
_NEVER = -15.0  # the log odds of a label that a fold has not seen


def vocabulary_of(texts: Sequence[Terms], clusters: Codes, sees: Sees) -> Vocabulary:
    """The terms that several clusters share. No label has a part in it."""
    counts = {}
    for block in BLOCKS:
        held: defaultdict[int, set[str]] = defaultdict(set)
        for text, cluster in zip(texts, clusters, strict=True):
            held[cluster] |= getattr(text, block)
        counts[block] = Counter(term for terms in held.values() for term in terms)
    kept = {}
    for block, counted in counts.items():
        shared = [(-n, term) for term, n in counted.items() if n >= FEWEST_CLUSTERS and _is_wording(term)]
        kept[block] = sorted(term for _, term in sorted(shared)[:_MOST_TERMS])
    # What share of its words each text would have found known, had its own cluster been new.
    known = {term for term in kept["response"] if counts["response"][term] > FEWEST_CLUSTERS}
    shares = [len(t.words & known) / len(t.words) for t in texts if len(t.words) >= FEWEST_TO_BE_UNFAMILIAR]
    return Vocabulary(sees=sees, familiar_above=round(0.8 * np.quantile(shares or [0], 0.02), 4), **kept)


def _is_wording(term: str) -> bool:
    """Keys, codes and long numbers stay out of a vocabulary."""
    return all(len(word) <= (2 if any(map(str.isdigit, word)) else _LONGEST_WORD) for word in term.split(" "))


def encoding_of(values: pd.Series, clusters: Codes) -> Encoding:
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        finite = values[np.isfinite(values.astype(float))]
        return Encoding(mean=float(finite.mean())) if finite.nunique() > 1 else Encoding()
    given = values.notna().to_numpy()
    spread = pd.Series(clusters[given]).groupby(as_text(values[given]).to_numpy()).nunique()
    common = spread[spread >= FEWEST_CLUSTERS].nlargest(_MOST_CATEGORIES).index
    return Encoding(categories=sorted(name for name in common if len(name) <= _LONGEST_CATEGORY))


def cluster_ranks(clusters: pd.Series, codes: Codes) -> "pd.Series[int]":
    """A rank for each cluster, by name, so that every fifth rank has its share of each label."""
    rarity = np.bincount(codes)[codes] + codes / (codes.max() + 1)
    order = pd.Series(rarity).groupby(clusters.to_numpy()).min().to_frame("rarest")
    order["hash"] = [digest(["fold", name]) for name in order.index]
    return pd.Series(range(len(order)), order.sort_values(["rarest", "hash"]).index)


@dataclass(frozen=True, eq=False)
class Learner:
    """For each labelled trace: its features, the index of its label, its weight and its cluster's rank."""

    features: Features
    codes: Codes
    n_labels: int
    weights: Floats
    ranks: Codes

    @property
    def folds(self) -> Codes:
        return self.ranks % FOLDS

    def part(self, one_in: int) -> Mask:
        """A like share of the clusters of every fold and label."""
        return np.asarray(self.ranks // FOLDS % one_in == 0)

    def cross_fit(self, among: Mask | None = None) -> list[Floats]:
        """For each fold, the weights learnt from the other folds' traces `among` these."""
        among = np.ones(len(self.codes), bool) if among is None else among

        @cache
        def ridge(*without: int) -> Floats:
            return self._ridge(among & ~np.isin(self.folds, without))

        weights = []
        for fold in range(FOLDS):
            scores = np.zeros((len(self.codes), len(ridge(fold))))
            for other in set(range(FOLDS)) - {fold}:
                rows, learnt = self.folds == other, ridge(*sorted((fold, other)))
                scores[rows] = self.features.terms[rows] @ learnt[:, :-1].T + learnt[:, -1]
            head = self._logistic(np.hstack([scores, self.features.numbers]), among & (self.folds != fold))
            of_scores, rest = np.hsplit(head, [scores.shape[1]])
            of_text = of_scores @ ridge(fold)
            rest[:, -1] += of_text[:, -1]
            whole = np.hstack([of_text[:, :-1], rest])
            weights.append(rounded(whole[1:] - whole[0]))
        return weights

    def held_out(self, weights: Sequence[Floats]) -> Floats:
        """Each trace's probabilities, by the weights that left its fold out."""
        every = np.stack([probabilities(self.features, each) for each in weights])
        return np.asarray(every[self.folds, np.arange(len(self.codes))])

    def _ridge(self, rows: Mask) -> Floats:
        """A row of weights and an intercept for each label. Of two labels, one tells all."""
        from sklearn.linear_model import Ridge

        terms = self.features.terms
        outputs = 0 if not terms.shape[1] else 1 if self.n_labels == 2 else self.n_labels
        if not outputs or len(np.unique(self.codes[rows])) < 2:
            return np.zeros((outputs, terms.shape[1] + 1))
        wanted = np.eye(self.n_labels)[self.codes[rows], -outputs:]
        ridge = Ridge(_RIDGE_PENALTY, solver="sparse_cg", tol=1e-3).fit(terms[rows], wanted, self._of(rows))
        return np.column_stack([ridge.coef_.reshape(outputs, -1), np.reshape(ridge.intercept_, outputs)])

    def _logistic(self, inputs: Floats, rows: Mask) -> Floats:
        """A row of log odds for each label: a weight for each input, and the intercept."""
        from sklearn.linear_model import LogisticRegression

        head = np.zeros((self.n_labels, inputs.shape[1] + 1))
        seen, inputs = np.unique(self.codes[rows]), inputs[rows]
        head[np.setdiff1d(range(self.n_labels), seen), -1] = _NEVER
        if len(seen) < 2:
            return head
        # Indicators keep their scale, so that a rare category is shrunk more than a common one.
        is_indicator = np.isin(inputs, (0, 1)).all(axis=0)
        centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
        spread = np.where(is_indicator, 0.5, np.where(spread > 1e-9, spread, np.inf))
        model = LogisticRegression(solver="newton-cholesky")
        model.fit((inputs - centre) / spread, self.codes[rows], self._of(rows))
        slopes = model.coef_ / spread
        head[seen[-len(slopes) :]] = np.column_stack([slopes, model.intercept_ - slopes @ centre])
        return head

    def _of(self, rows: Mask) -> Floats:
        """Weights that add up to their effective number, so that uneven ones are penalised more."""
        weights = self.weights[rows]
        return np.asarray(weights * weights.sum() / (weights @ weights))


def rounded(weights: Floats) -> Floats:
    """Six significant digits, which halves a saved judge's size."""
    unit = 10 ** (5 - np.floor(np.log10(np.maximum(np.abs(weights), 1e-16))))
    return np.asarray(np.round(weights * unit) / unit + 0.0)
