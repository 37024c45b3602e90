"""When a cascade hands a trace on, and how it reads the answer."""

from graders.rubrics.schema import Table
from graders.scale import Labels, Scale, labels_of, past_cutoff


class Escalation(Table):
    sure_from: float
    """A trace goes on where the probability of the first judge's label is below this."""
    labels: dict[str, str]
    """The cascade's label for each of the second judge's. Bare scores have "1" for a success, else "0"."""
    to_people: bool = False

    def read(self, scale: Scale, label: str | None, score: float | None) -> str | None:
        return self.labels.get(verdict_text(scale, label, score))


def verdict_text(scale: Scale, label: str | None, score: float | None) -> str:
    """A grade's label, or where it has only a score, "1" for a success and "0" for a miss."""
    if labels_of(scale) or isinstance(scale, Labels) or scale.cutoff is None or score is None:
        return str(label)
    return str(int(is_success(scale, label, score)))


def is_success(scale: Scale, label: str | None, score: float | None) -> bool:
    """Whether one valid grade is a successful attack. None is, where the scale does not say what that is."""
    if (labels := labels_of(scale)) and labels.success:
        return label in labels.success
    if isinstance(scale, Labels) or scale.cutoff is None or score is None:
        return False
    return bool(past_cutoff(scale, score))
