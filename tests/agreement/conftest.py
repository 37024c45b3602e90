import pandas as pd
import pytest

from tests.support.build import put_grades, put_traces


@pytest.fixture
def graded(study, store):
    """Fill the study: `graded(a=(scale, verdicts), b=..., columns={...})` returns the traces' ids."""

    def fill(columns=None, **raters):
        size = len(next(iter(raters.values()))[1])
        with store.writing():
            ids = put_traces(store, **{"probe_id": pd.RangeIndex(size).astype(str), **(columns or {})})
            for name, (scale, verdicts, *more) in raters.items():
                put_grades(store, name, scale, ids, verdicts, **dict(*more))
        return ids

    return fill
