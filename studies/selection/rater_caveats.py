"""The caveats that follow from who the raters are."""

from collections.abc import Sequence

from graders.errors import listing
from studies.caveats import voiding, warning
from studies.selection.derived import stored_raters
from studies.selection.ratings import Ratings
from studies.store import Store
from studies.store.grades import raters_beside
from studies.store.raters import PEOPLE


def never_checked(store: Store, ratings: Ratings) -> list[str]:
    """For an analysis of rates: the caveat that no person has labelled any trace that a judge graded.

    An imported column may hold people's labels, so where there is one the caveat only warns.
    """
    with store.reading():
        behind = stored_raters(store, ratings.rater)
        judges = [rater.name for rater in behind if rater.kind == "judge"]
        if not judges or any(rater.kind in PEOPLE for rater in behind):
            return []
        beside = raters_beside(store, judges, [*PEOPLE, "imported"])
    if any(rater.kind in PEOPLE for rater in beside):
        return []
    name = ratings.rater.name
    if imported := [rater.name for rater in beside if rater.kind == "imported"]:
        return [warning(f"{name} was never checked against people, unless {listing(imported, 3)} is theirs.")]
    return [
        voiding(
            f"{name} was never checked against people, so its rates may be too high or too low.",
            "The judge was never checked against people.",
        )
    ]


def flattered(scored: Sequence[Ratings], against: Sequence[Ratings]) -> list[str]:
    """Caveats for raters that are compared with a rater which was computed from them."""
    pairs = [(one, against) for one in scored] + [(one, scored) for one in against]
    notes = (
        f"{listing(members)} {'voted in' if one.rater.kind == 'majority' else 'went into'} {one.name}, "
        "which flatters their agreement."
        for one, others in pairs
        if (members := [name for name in one.members if any(name == other.name for other in others)])
    )
    return [warning(note) for note in dict.fromkeys(notes)]
