"""Several raters against one reference, on the traces that all of them have a verdict for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from studies.stats.design import Design
from studies.stats.matches import Matches


class Paired:
    """`truth` is in the order of the design's traces, and each of `verdicts` is by trace_id."""

    def __init__(self, design: Design, truth: pd.Series, verdicts: Mapping[Any, pd.Series]) -> None:
        columns = [truth, *(each.reindex(truth.index) for each in verdicts.values())]
        flat, labels = pd.factorize(np.column_stack([c.astype(object) for c in columns]).ravel(), sort=True)
        codes = flat.reshape(len(truth), len(columns))
        self.design, kept = design.observed(np.asarray((codes >= 0).all(axis=1)))
        true, *others = codes[kept].T
        said = dict(zip(verdicts, others, strict=True))
        self.right = {name: own == true for name, own in said.items()}
        self.matches = Matches.against(self.design, true, said, max(len(labels), 2))
