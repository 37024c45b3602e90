"""A score against a reference's labels: what each score means, and where to cut it."""

from studies.analyses.calibration.analysis import calibrate

__all__ = ["calibrate"]
