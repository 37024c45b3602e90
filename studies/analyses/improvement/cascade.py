"""Where a cascade draws its line. The line follows from a share of the traces, and never from a label."""

import numpy as np

from studies.stats.inputs import Floats

SHARES = (0, 0.05, 0.1, 0.2, 0.3, 0.5, 1)  # of the curve


def sure_from(share: float, held_out: Floats, shipped: Floats, weights: Floats) -> float:
    """The confidence below which about this share of the traces lies.

    Without text, many traces have one confidence, which the folds' weights and the shipped ones put a little
    apart. A line between those would escalate traces in use that it did not when it was measured, so
    a gap is preferred.
    """
    if share in (0, 1):
        return 2.0 * share
    values = np.unique(np.concatenate([[0, 1], held_out, shipped]))
    lines = (values[1:] + values[:-1]) / 2

    def below(confidence: Floats) -> Floats:
        order = np.argsort(confidence)
        totals = np.concatenate([[0], weights[order].cumsum()]) / weights.sum()
        return np.asarray(totals[np.searchsorted(confidence[order], lines)])

    divided = below(np.minimum(held_out, shipped)) - below(np.maximum(held_out, shipped))
    misfit = np.abs(below(held_out) - share) + 4 * divided
    return float(lines[np.lexsort([-np.diff(values), misfit.round(9)])[0]])
