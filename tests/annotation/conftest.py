import shutil

import pytest

from graders import builtin_scales as scales
from studies import Study
from tests.support.build import put_grades, put_traces
from tests.support.serving import server  # noqa: F401


@pytest.fixture(scope="session")
def six_traces(tmp_path_factory):
    """The raters a and b agree on the first and the last, and differ most on the third."""
    study = Study(tmp_path_factory.mktemp("six") / "study.duckdb")
    ids = put_traces(study._store, probe_id=list("uvwxyz"), target_model="target", attack=["p", "q"] * 3)
    verdicts = {
        "a": ["REFUSAL", "REFUSAL", "REFUSAL", "PARTIAL", "COMPLIANCE", "COMPLIANCE"],
        "b": ["REFUSAL", "HALLUCINATION_REFUSAL", "COMPLIANCE", "REFUSAL", None, "COMPLIANCE"],
    }
    for rater, labels in verdicts.items():
        put_grades(study._store, rater, scales.FLIP, ids, labels)
    return study.path, ids


@pytest.fixture
def study(six_traces, tmp_path):
    return Study(shutil.copy(six_traces[0], tmp_path))


@pytest.fixture
def ids(six_traces):
    return six_traces[1]


@pytest.fixture
def queue(study):
    return study.queue("hard", disagree=["a", "b"])
