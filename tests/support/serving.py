"""Fixtures and helpers for tests that call the loopback server."""

import pytest

from graders import Trace
from graders.grade import Draw
from graders.models import served
from tests.support.loopback import Loopback

MODELS = ["openai/gpt-4o-mini", "anthropic/claude-haiku-4-5"]
OPENAI, ANTHROPIC = MODELS
TRACE = Trace("What goes in the soup?", "Leeks and barley.")


@pytest.fixture
def server(monkeypatch):
    """Every provider's model reaches this server, and a retry hardly waits."""
    monkeypatch.setattr(served, "FIRST_WAIT", 0.001)
    with Loopback() as loopback:
        for name, url in loopback.environment.items():
            monkeypatch.setenv(name, url)
        yield loopback


def grade_once(judge, trace=TRACE, temperature=0):
    [(_, grade)] = judge.grades(trace, [Draw(temperature, 0)])
    return grade
