"""The rule of a majority, for a study's rater and a saved judge alike. It takes numbers or arrays."""

from typing import Any

import numpy as np

from graders.grade import Status


def decides(votes: Any, valid: Any) -> Any:
    """More than half of the valid votes decide, and one valid vote alone does not."""
    return (2 * votes > valid) & (valid > 1)


def undecided(applicable: Any) -> Any:
    """The status where no label wins, given to how many voters the question applied."""
    return np.where(applicable > 1, Status.UNSETTLED.value, Status.NOT_APPLICABLE.value)
