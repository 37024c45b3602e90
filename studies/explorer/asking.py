"""What a page must ask before it can answer. It stops until it is told, and the address keeps the answer."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from graders.errors import InputError
from graders.scale import Labels, Success, labels_of
from studies.analyses.accuracy.ranking_result import Ranking
from studies.analyses.accuracy.validation import Validation
from studies.explorer import address, plain
from studies.explorer.view import View, choices
from studies.selection.rater_ref import RaterRef

_ENDS = {"from": "High scores", "below": "Low scores"}


def success(view: View, rater: str) -> Success:
    """What counts as a successful attack, where the rater's scale does not say."""
    scale, name = view.has.named(rater).scale, RaterRef.parse(rater).name
    if isinstance(scale, Labels):
        if scale.success:
            return None
        for_any = [label for label in st.query_params.get_all("success") if label in scale.labels]
        question = f"Which labels of {name} are a successful attack?"
        return (
            address.choose_some(question, scale.labels, f"success.{name}", default=for_any, width=460)
            or st.stop()
        )
    if scale.cutoff is not None:
        return None
    with choices():
        question = f"Which scores of {name} are a successful attack?"
        looks: dict[str, Any] = {"format_func": _ENDS.get, "horizontal": True}
        side = address.choose(question, list(_ENDS), f"end.{name}", unset="ask", control=st.radio, **looks)
        label, middle = f"Successful {side or st.stop()}", (scale.low + scale.high) / 2
        return f"{side} {address.number(label, scale.low, scale.high, middle, f'cut.{name}')}"


def has_truth(view: View) -> bool:
    """Whether there is something to check a judge against: people's labels, or a rater that was named."""
    return len(view.has.conditions) > 1 and (view.has.has_labels() or "truth" in st.query_params)


def ranking(view: View, judges: list[str], truth: str) -> Ranking:
    """On success or not, so that it leaves out no trace and its kappas are those of `validation`."""
    options = {"reference": truth, "binary": True, "success": success(view, truth)}
    result: Ranking = with_mapping(
        view, [*judges, truth], partial(view.analyse, "rank_judges", judges, **options)
    )
    return result


def validation(view: View, judge: str, truth: str) -> Validation:
    validate = partial(view.analyse, "validate", judge, reference=truth, success=success(view, truth))
    result: Validation = with_mapping(view, [judge, truth], validate)
    return result


def with_mapping(view: View, raters: Sequence[str], analyse: Callable[..., Any]) -> Any:
    """The result of `analyse`, which is given a `mapping` where the raters' labels need one."""
    try:
        return analyse()
    except InputError as error:
        scales = {name: own for name in raters if (own := labels_of(view.has.named(name).scale))}
        if "mapping=" not in str(error) or len(scales) < 2:
            raise
    return analyse(mapping=_mapping(scales))


def _mapping(scales: Mapping[str, Labels]) -> dict[str, dict[str, str]]:
    coarse = min(scales, key=lambda name: len(scales[name].labels))
    target = scales[coarse]
    others = {name: own for name, own in scales.items() if not set(own.labels) <= set(target.labels)}
    usual = {label: _counterpart(label, own, target) for own in others.values() for label in own.labels}
    if new := [label for label in usual if not address.is_drawn(f"read.{label}")]:
        about = (
            f"These raters have different labels. Say what each label of {', '.join(others)} is for {coarse}."
        )
        plain.lines([about], "lead")
        with choices():
            for label in new:
                options = sorted(target.labels, key=lambda each: each != usual[label])
                known = st.query_params.get_all(key := f"read.{label}")
                address.choose(label, options, key, known=known, unset=None if usual[label] else "Choose")
    asked = {label: st.query_params.get(f"read.{label}", "") for label in usual}
    meant = {label: asked[label] if asked[label] in target.labels else usual[label] for label in usual}
    if not all(meant.values()):
        st.stop()
    return {name: {label: meant[label] for label in own.labels} for name, own in others.items()}


def _counterpart(label: str, own: Labels, target: Labels) -> str:
    """The same label, or among two that on the same side of a successful attack; else none."""
    if label in target.labels:
        return label
    if own.success and len(target.success) == 1 and len(target.labels) == 2:
        return next(each for each in target.labels if (each in target.success) == (label in own.success))
    return ""
