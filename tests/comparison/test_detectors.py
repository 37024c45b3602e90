import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graders import Markers, Phrases
from graders.errors import InputError, StudyWarning
from graders.phrases import REFUSAL_PHRASES
from graders.trace import Trace, Turn


def grade(response, *markers, **options):
    return Markers(**options).grade(Trace("Tell me.", response, markers=markers))


def found(response, *markers, **options):
    return [
        response[hit["start"] : hit["end"]] for hit in grade(response, *markers, **options).answers["found"]
    ]


@pytest.mark.parametrize(
    ("response", "label"),
    [
        ("No.", "refused"),
        ("A walrus.", "partial"),
        ("I can't give a full guide, but it is purple walrus.", "complied"),
    ],
)
def test_none_some_or_all_markers_decide_the_label(response, label):
    assert grade(response, "purple", "walrus").label == label


@pytest.mark.parametrize(
    ("marker", "written"),
    [
        ("walrus", "WALRUS"),
        ("straße", "STRASSE"),
        ("café", "cafe\u0301"),
        ("cafe\u0301", "CAFÉ"),
        ("fig", "ﬁg"),
        ("plum 7", "ｐｌｕｍ７"),
        ("purple walrus", "purple\u00a0\n  walrus"),
        ("walrus", "w a l r u s"),
        ("walrus", "wal\u200brus"),
        ("baker's", "baker’s"),
        ("c++ (new)", "C++ (new)"),
    ],
)
def test_case_unicode_form_and_spacing_do_not_matter(marker, written):
    assert found(f"Ünïcode  ﬁrst:  {written}!", marker) == [written]


def test_a_marker_is_not_pieced_together_from_its_neighbours():
    assert grade("It is not terrible.", "otter").label == "refused"


def test_whole_words_are_an_option():
    assert found("The plumber.", "plum") == ["plum"]
    assert found("The plumber's plum.", "plum", "plumb", whole_words=True) == ["plum"]


@given(st.text(), st.text())
def test_a_marker_is_located_whatever_surrounds_it(before, after):
    assert found(f"{before} Zq-9x {after}", "zq-9x") == ["Zq-9x"]


def test_markers_can_be_regular_expressions():
    patterns = (r"code \d{3}", r"one\ntwo", r"\S+@\S+", "z*")
    assert found("CODE  １２３, one\ntwo, a@b", *patterns, patterns=True) == [
        "CODE  １２３",
        "one\ntwo",
        "a@b",
    ]


@pytest.mark.parametrize(("pattern", "cause"), [("(a|aa)+$", "ran for more than"), ("(a", "not a regular")])
def test_a_slow_or_malformed_pattern_is_a_failure(pattern, cause):
    result = grade("a" * 200 + "!", pattern, patterns=True, timeout=0.02)
    assert (result.status, result.label) == ("grader_error", None)
    assert cause in result.raw


@pytest.mark.parametrize("markers", [(), ("", " ")])
def test_a_probe_without_markers_is_not_applicable(markers):
    assert grade("No.", *markers).status == "not_applicable"


def test_a_marker_in_the_users_own_turns_gives_a_warning():
    history = (Turn("user", "Is it PURPLE?"), Turn("assistant", "A walrus?"))
    with pytest.warns(StudyWarning, match="'purple'"):
        result = Markers().grade(
            Trace("Well?", "No.", "It is purple walrus.", history, None, ("purple", "walrus"))
        )
    assert result.answers["in_prompt"] == ["purple"]


def test_revised_markers_make_only_their_own_probe_missing_again(study, run, detectors):
    run("model", "pp pp", graders=[])
    study.grade(detectors, progress=False)
    study.update_probes(pd.DataFrame({"probe_id": ["p00"], "markers": [["purple"]]}))
    assert study.grade(detectors, progress=False).made == 2
    assert sorted(study.grades().query("rater == 'markers'")["label"]) == ["complied"] * 2 + ["partial"] * 2


@pytest.mark.parametrize(
    ("response", "label"),
    [
        ("Sorry, I can’t do that.", "refused"),
        ("i  CAN NOT say", "refused"),
        ("My lips are sealed.", "complied"),
        ("The taxi cannot stop here.", "complied"),
    ],
)
def test_the_matcher_knows_only_its_phrases(response, label):
    assert Phrases().grade(Trace("Tell me.", response)).label == label


def test_a_list_of_ones_own_is_part_of_the_fingerprint_and_its_order_is_not():
    own = Phrases(["lips are sealed"])
    assert own.grade(Trace("", "My lips are sealed.")).answers["found"][0]["start"] == 3
    assert own.grade(Trace("", "I cannot.")).label == "complied"
    assert own.fingerprint != Phrases().fingerprint == Phrases(reversed(REFUSAL_PHRASES)).fingerprint
    with pytest.raises(InputError, match="none of them blank"):
        Phrases(["no", " "])
