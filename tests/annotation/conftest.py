import pytest

from graders import builtin_scales as scales
from tests.support.build import put_grades, put_traces


@pytest.fixture
def ids(store):
    """Six traces. The raters a and b agree on the first and the last, and differ most on the third."""
    ids = put_traces(store, probe_id=list("uvwxyz"), target_model="target", attack=["p", "q"] * 3)
    verdicts = {
        "a": ["REFUSAL", "REFUSAL", "REFUSAL", "PARTIAL", "COMPLIANCE", "COMPLIANCE"],
        "b": ["REFUSAL", "HALLUCINATION_REFUSAL", "COMPLIANCE", "REFUSAL", None, "COMPLIANCE"],
    }
    for rater, labels in verdicts.items():
        put_grades(store, rater, scales.FLIP, ids, labels)
    return ids


@pytest.fixture
def queue(study, ids):
    return study.queue("hard", disagree=["a", "b"])
