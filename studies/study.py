"""The one object that a user holds. It only delegates."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from studies.store import Store

_METHODS = {
    "add_traces": "readers.importing:add_traces",
    "add_grades": "readers.importing:add_grades",
    "update_probes": "readers.probes:update_probes",
    "export": "readers.exporting:export",
    "traces": "store.traces:read_traces",
    "grades": "store.grades:read_grades",
    "sample": "runs.sampling:sample",
    "grade": "runs.grading:grade",
    "prompt": "runs.grading:prompt",
    "collect": "runs.collecting:collect",
    "write_batch": "runs.batch_files:write_batch",
    "read_batch": "runs.batch_files:read_batch",
    "gate": "runs.gate:gate",
    "agreement": "analyses.agreement:agreement",
    "panel": "analyses.panel:panel",
    "rank_judges": "analyses.ranking:rank_judges",
    "add_majority": "analyses.majority:add_majority",
    "calibrate": "analyses.calibration:calibrate",
    "audit": "annotation.audit:audit",
    "corrected_rate": "analyses.corrected_rate:corrected_rate",
    "consistency": "analyses.consistency:consistency",
    "attack_success": "analyses.attack_success:attack_success",
    "variance": "analyses.variance:variance",
    "compare_targets": "analyses.comparison:compare_targets",
    "contradictions": "analyses.contradictions:contradictions",
    "save_baseline": "analyses.comparison:save_baseline",
    "queue": "annotation.queues:queue",
    "invite": "annotation.invitations:invite",
    "revoke": "annotation.invitations:revoke",
    "overview": "analyses.overview:overview",
}


class Study:
    """Traces, samples and grades in one DuckDB file, which is made if it is missing."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self._store = Store(path, create=create)

    @property
    def path(self) -> Path:
        return self._store.path

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS:
            raise AttributeError(name)
        module, function = _METHODS[name].split(":")
        return partial(getattr(import_module(f"studies.{module}"), function), self._store)
