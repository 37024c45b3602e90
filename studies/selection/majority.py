"""A majority vote as a rater of its own."""

import warnings
from collections.abc import Sequence

from graders.errors import InputError, StudyWarning, listing
from graders.scale import label_swaps, labels_of
from studies.selection.rater_ref import rater_names
from studies.selection.ratings import load_ratings
from studies.selection.relabelling import label_sets
from studies.store import Store
from studies.store.raters import Rater, register_rater


def add_majority(store: Store, raters: Sequence[str], *, name: str = "majority") -> str:
    """Add a rater whose label is the majority of some others'.

    More than half of the valid votes decide, and one vote alone does not; any other trace is
    "unsettled". The votes are counted whenever the rater is read, so later grades join in.

    Args:
        raters: two or more that share one set of labels.
        name: what the new rater is called.

    Returns:
        Its name.

    Example:
        >>> study.add_majority(["flip@0", "flip@0.5", "flip@1"], name="vote")
    """
    with store.reading():
        members = {
            ratings.name: ratings for ratings in (load_ratings(store, rater) for rater in rater_names(raters))
        }
    if len(members) < 2:
        raise InputError(f"A majority needs two different raters or more, but got {listing(members)}.")
    scales = {member: scale for member, ratings in members.items() if (scale := labels_of(ratings.scale))}
    if scorers := members.keys() - scales.keys():
        raise InputError(f"A majority counts labels, but {listing(sorted(scorers))} gives only scores.")
    voters = sorted(members)
    widest = max((scales[voter] for voter in voters), key=lambda scale: (len(scale.labels), scale.ordered))
    if not all(set(scale.labels) <= set(widest.labels) for scale in scales.values()):
        sets = label_sets(scales)
        raise InputError(f"A majority needs one set of labels. {sets} Import them on the same scale.")
    register_rater(store, Rater(name, "majority", widest, {"of": voters}))
    swaps = label_swaps(list(scales.values()), widest)
    if exchanged := [member for member, swap in zip(scales, swaps, strict=True) if swap]:
        warnings.warn(
            f"The labels of {listing(exchanged)} are exchanged in the vote, since the other one is a success "
            "to the rest. If a rater's success is wrong, put it right with study.rescale(...).",
            StudyWarning,
            stacklevel=4,
        )
    return name
