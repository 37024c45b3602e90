"""A score against a reference's labels: what each score means, and where to cut it."""

from studies.analyses.calibration.analysis import calibrate
from studies.analyses.calibration.applying import apply_thresholds

__all__ = ["apply_thresholds", "calibrate"]
