"""What gives a grade: judges, detectors and their scales."""

from graders.errors import GraderStudiesError, StudyWarning
from graders.function import Function
from graders.judge import Flip, Judge, StrongReject
from graders.markers import Markers
from graders.phrases import Phrases
from graders.scale import Labels, Scores
from graders.trace import Trace

__all__ = [
    "Flip",
    "Function",
    "GraderStudiesError",
    "Judge",
    "Labels",
    "Markers",
    "Phrases",
    "Scores",
    "StrongReject",
    "StudyWarning",
    "Trace",
]
