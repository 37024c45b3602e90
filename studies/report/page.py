"""One HTML file that holds a study's results and methods, and opens offline."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from graders.errors import InputError, listing
from graders.files import write_text
from studies.report.findings import usual_results
from studies.report.methods import methods
from studies.results.brief import Brief
from studies.results.result import Result
from studies.results.wording import named
from studies.store import Store
from studies.store.raters import all_raters
from studies.text import printable

_MOST_STEPS, _MOST_RATERS = 3, 6
# The first screen has the worst news first, where the headings' own numbers would run out of order.
_NUMBERING = re.compile(r"^\d+\. ")
_KINDS_IN_WORDS = {
    "judge": "a language model with a rubric",
    "detector": "a fixed rule",
    "imported": "imported from a file",
    "annotator": "a person",
    "settled": "what the annotators settled on",
    "majority": "a vote among raters",
    "thresholds": "cut-offs on a score",
    "fitted": "a classifier fitted to labels",
    "cascade": "a classifier that passes hard traces to a judge",
}


def report(
    store: Store,
    path: str | os.PathLike[str],
    results: Iterable[Result] | Mapping[str, Result] | None = None,
    *,
    title: str | None = None,
    summary: str | None = None,
) -> Path:
    """Write one HTML file that opens with the findings, worst news first, and ends with the methods.

    Args:
        path: the file. It holds its own charts, and opens offline.
        results: a list, or a mapping from each section's heading to its result. By default, the usual
            analyses of the first two judges.
        title, summary: the heading, and a paragraph below it.

    Returns:
        The path.

    Example:
        >>> study.report("report.html", {"Do they agree?": study.agreement("flip", "strongreject")})
    """
    from jinja2 import Environment, PackageLoader

    results = usual_results(store) if results is None else results
    shown = list(results.values() if isinstance(results, Mapping) else results)
    if strays := [each for each in shown if not isinstance(each, Result)]:
        raise InputError(f"A report holds results such as study.agreement(...), not {strays[0]!r:.60}.")
    headings = list(results) if isinstance(results, Mapping) else [result.title for result in shown]
    sections = [_section(number, *each) for number, each in enumerate(zip(headings, shown, strict=True), 1)]
    worst_first = sorted(sections, key=lambda section: -section["brief"].concern)
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, finalize=_plain)
    page = pages.get_template("page.html").render(
        title=title or store.path.stem,
        summary=summary,
        today=date.today(),
        raters=_raters_in_words(store),
        sections=sections,
        worst_first=worst_first,
        steps=_next_steps(section["brief"] for section in worst_first),
        methods=methods(store, shown),
        references=sorted({reference for result in shown for reference in result.references()}),
    )
    path = Path(path).expanduser()
    write_text(page, path)
    return path


def _section(number: int, heading: str, result: Result) -> dict[str, Any]:
    from studies.results.chart_files import as_svg

    # As images, charts can neither run a script nor fetch anything.
    charts = [
        {
            "caption": caption,
            "how_to_read": result.HOW_TO_READ.get(caption),
            "svg": b64encode(as_svg(chart.to_dict()).encode()).decode(),
        }
        for caption, chart in result.charts().items()
    ]
    return {
        "number": number,
        "heading": heading,
        "topic": _NUMBERING.sub("", str(heading)),
        "brief": result._brief,
        "news": result._brief.concern.in_words,
        "tables": result.details().html,
        "charts": charts,
    }


def _raters_in_words(store: Store) -> str:
    raters = all_raters(store).values()
    return "; ".join(
        f"{listing(map(named, names), _MOST_RATERS)} ({words})"
        for kind, words in _KINDS_IN_WORDS.items()
        if (names := [rater.name for rater in raters if rater.kind == kind])
    )


def _next_steps(briefs: Iterable[Brief]) -> list[str]:
    """The first few. Several results may ask for the same call, each in its own words."""
    steps: dict[str, str] = {}
    for brief in briefs:
        if step := brief.next_step:
            steps.setdefault(step.method or step.why, step.why)
    return list(steps.values())[:_MOST_STEPS]


def _plain(value: object) -> object:
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
