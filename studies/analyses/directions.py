"""The caveat for scores whose successes lie at opposite ends, as on a scale of harm and one of safety."""

from collections.abc import Sequence

from graders.scale import is_reversed, success_in_words
from studies.caveats import voiding
from studies.selection.ratings import Ratings


def opposed_scales(ratings: Sequence[Ratings]) -> list[str]:
    """For an analysis that compares scores as they are. Common labels are turned round instead."""
    by_direction = {is_reversed(each.scale): each for each in ratings if success_in_words(each.scale)}
    if len(by_direction) < 2:
        return []
    told = ", but ".join(f"{success_in_words(each.scale)} for {each.name}" for each in by_direction.values())
    return [
        voiding(
            f"A success is {told}, so the more they agree, the less they seem to. Compare them as success or "
            "not, with validate, or with rank_judges and binary=True (--binary).",
            "The scales run opposite ways, so this does not show how well the raters agree.",
        )
    ]
