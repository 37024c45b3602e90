"""A result names its next step as a call of `Study`. Here it becomes a link to the page that does it."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import streamlit as st

from studies.explorer import plain, routes
from studies.explorer.catalogue import Catalogue
from studies.explorer.view import ONLY, filter_keys
from studies.explorer.words import without_code
from studies.results.steps import Step
from studies.study import Study


class _Destination(NamedTuple):
    path: str
    button: str
    keys: Mapping[str, str] = {}  # for each argument, its key in the address
    fixed: Mapping[str, Any] = {}


_DESTINATIONS = {
    "add_traces": _Destination("upload", "Import a file"),
    "add_grades": _Destination("upload", "Import a file"),
    "sample": _Destination("grade", "Choose traces and judges"),
    "grade": _Destination("grade", "Grade", {"sample": "to_grade", "repeats": "repeats"}),
    "audit": _Destination(
        "queues",
        "Draw an audit",
        {"rater": "judge", "n": "size", "by": "audit_by", "unit": "unit"},
        {"team": "new", "pick": "audit"},
    ),
    "agreement": _Destination("agreement", "Compare them", {"a": "a", "b": "b"}, {"agree": None}),
    "panel": _Destination("agreement", "Compare them", {"raters": "panel"}, {"agree": "all"}),
    "calibrate": _Destination(
        "calibration", "See the cut-offs", {"rater": "score", "reference": "reference"}
    ),
    "consistency": _Destination("consistency", "See its repeats", {"rater": "repeated"}, {"steady": None}),
    "variance": _Destination("consistency", "See the noise", {"rater": "repeated"}, {"steady": "noise"}),
    "attack_success": _Destination(
        "attack_success", "See the rate", {"rater": "judged_by"}, {"rate": "judged"}
    ),
    "corrected_rate": _Destination("attack_success", "See the rate", {"rater": "judged_by"}, {"rate": None}),
    "compare_targets": _Destination("comparison", "See what changed", {"rater": "rater"}, {"changed": None}),
    "validate": _Destination("accuracy", "Check it", {"judge": "judge", "reference": "truth"}),
    "rank_judges": _Destination(
        "ship", "Compare them", {"judges": "judges", "reference": "truth"}, {"ship": None}
    ),
    "factors": _Destination("agreement", "See why they differ", {}, {"agree": "why"}),
    "fit_judge": _Destination(
        "ship", "Fit a judge", {"reference": "truth", "raters": "reads"}, {"ship": "fit"}
    ),
    "save_judge": _Destination("ship", "Download it", {"rater": "shipped"}, {"ship": "take"}),
    "stress": _Destination("consistency", "Test it", {}, {"steady": "wording"}),
    "check_drift": _Destination("comparison", "Check it", {"rater": "judge"}, {"changed": "judge"}),
    "adjudicate": _Destination("settle", "Settle them", {}, routes.CONFLICTS),
    "invite": _Destination("people", "Invite someone"),
}


def offer(has: Catalogue, step: Step | None) -> None:
    if step and (why := without_code(step.why)):
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            plain.lines([f"Next: {why}"], "next")
            link(has, step, primary=True)


def link(
    has: Catalogue, step: Step, label: str | None = None, *, primary: bool = False, unfiltered: bool = False
) -> None:
    """Nothing is drawn for a step that has no page. `unfiltered` drops the filters that it does not name."""
    method, given = step.method or step.toward, _arguments(step)
    if not (to := _destination(has, method or "", given)):
        return
    values: dict[str, Any] = {**to.fixed, **dict.fromkeys(filter_keys() if unfiltered else ())}
    values |= {key: given[name] for name, key in to.keys.items() if name in given}
    if routes.ROUTES[to.path].filtered:
        values |= {name: given[name] for name in ("sample", "by") if name in given}
        values |= {ONLY + name: value for name, value in given.get("where", {}).items()}
    routes.link(label or to.button, to.path, values, primary=primary)


def _arguments(step: Step) -> Mapping[str, Any]:
    if step.method is None:
        return {}
    return (
        inspect.signature(getattr(Study, step.method)).bind(None, *step.arguments, **step.options).arguments
    )


def _destination(has: Catalogue, method: str, given: Mapping[str, Any]) -> _Destination | None:
    if method == "queue":
        return _queue(has, given)
    drawn = has.audits.get(name := given.get("name", "audit")) if method == "audit" else None
    if drawn and (drawn["rater"], drawn.get("by")) == (given["rater"], given.get("by")):
        return _Destination(
            "queues", "Draw more traces", {"n": "grow_to"}, {"team": None, "queue_name": name}
        )
    return _DESTINATIONS.get(method)


def _queue(has: Catalogue, given: Mapping[str, Any]) -> _Destination:
    if pick := next((pick for pick in ("disagree", "unsteady", "unsure", "sample") if pick in given), None):
        keys = {"disagree": "differing", "unsteady": "repeated", "unsure": "fitted", "size": "size"}
        return _Destination("queues", "Make the queue", keys, {"team": "new", "pick": pick})
    if "audit" in given:
        return _Destination("queues", "Go to the audit", {}, {"team": None})
    if has.audits:
        return _Destination("queues", "Draw more traces", {}, {"team": None})
    return _DESTINATIONS["audit"]
