"""A program written against a release keeps working: additions pass, removals and changes fail."""

import json
from pathlib import Path

import pytest

from tests.released.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("surface_*.json"))


def breaks(released, today, path=""):
    if isinstance(released, list):
        yield from (f"{path}: {each!r} is gone" for each in released if each not in today)
    elif not isinstance(released, dict):
        if released != today and not (path.endswith("/required") and released):
            yield f"{path}: {released!r} became {today!r}"
    else:
        for name, part in released.items():
            yield from (
                breaks(part, today[name], f"{path}/{name}") if name in today else [f"{path}/{name} is gone"]
            )
        for name in today.keys() - released.keys():
            if isinstance(today[name], dict) and today[name].get("required") is True:
                yield f"{path}/{name} is new and required"


def test_what_each_release_offered_is_still_there(tmp_path):
    today = surface(tmp_path)
    found = [
        each for release in RELEASES for each in breaks(json.loads(release.read_text()), today, release.stem)
    ]
    assert RELEASES and found == []


@pytest.mark.parametrize(
    ("today", "passes"),
    [
        ({"a": {"default": "1", "required": False}, "b": {"required": False}}, True),
        ({"a": {"default": "1", "required": False}, "b": {"required": True}}, False),
        ({"a": {"default": "2", "required": False}}, False),
        ({"a": {"default": "1", "required": True}}, False),
        ({}, False),
    ],
)
def test_only_additions_pass(today, passes):
    assert (not list(breaks({"a": {"default": "1", "required": False}}, today))) == passes
