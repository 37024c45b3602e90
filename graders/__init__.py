"""What gives a grade: judges, detectors and their scales."""

from graders.errors import GraderStudiesError, StudyWarning
from graders.scale import Labels, Scores
from graders.trace import Trace

__all__ = ["GraderStudiesError", "Labels", "Scores", "StudyWarning", "Trace"]
