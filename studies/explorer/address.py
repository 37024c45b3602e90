"""Controls whose values live in the address, so that Back, a reload and a link all show the same view.

The address decides what a control shows, and only a visitor's own change writes to it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import streamlit as st

from graders.errors import listing
from graders.scale import label_text
from studies.explorer import plain
from studies.text import one_line

Values = Mapping[str, Any]


def take_changes() -> None:
    """Before anything reads the address, write to it what the visitor has changed in the controls."""
    state = st.session_state
    # A copy, since the run before this one may still be drawing.
    for own, in_address in state.setdefault("controls", {}).copy().items():
        if was_changed(own):
            put(in_address(state[own]))
    state["drawn"] = set()


def open_notices() -> None:
    """Here the page tells what it could not take from the address."""
    st.session_state["notices"] = st.container(key="notices")


def bind(key: str, value: Any, in_address: Callable[[Any], Values]) -> str:
    """The key for a control that shows this value. `in_address` says what a new value changes."""
    state, own = st.session_state, f"address {key}"
    state["drawn"].add(key)
    state["controls"][showing(own, value)] = in_address
    return own


def showing(own: str, value: Any) -> str:
    """Have the control of this key show a value, and keep that for `was_changed`."""
    state = st.session_state
    if own not in state or state[own] != value:
        state[own] = value
    state[f"shown {own}"] = value
    return own


def was_changed(own: str) -> bool:
    """Whether the visitor has changed a control since it was drawn.

    `on_change` will not do: a fragment's timer can use it up just before the page's own run,
    which then comes with the old address and puts the control back.
    """
    state = st.session_state
    return own in state and state[own] != state[f"shown {own}"]


def is_drawn(key: str) -> bool:
    """Whether the page has a control for this key already."""
    return key in st.session_state["drawn"]


def whole() -> dict[str, list[str]]:
    return {key: st.query_params.get_all(key) for key in st.query_params}


def changed(values: Values) -> dict[str, list[str]]:
    """The address with these values, where None or an empty list takes a key out."""
    listed = {key: value if isinstance(value, list | tuple) else [value] for key, value in values.items()}
    texts = {key: [label_text(each) for each in some if each is not None] for key, some in listed.items()}
    return {key: some for key, some in (whole() | texts).items() if some}


def put(values: Values) -> None:
    """One change, and so one step for the Back button."""
    st.query_params.from_dict(changed(values))


def misread(key: str, what: str, values: Sequence[str], kept: Sequence[str] = ()) -> None:
    named = listing((f'"{one_line(value, 60)}"' for value in values), 3)
    with st.session_state["notices"], st.container(horizontal=True, vertical_alignment="center"):
        plain.problem(f"The link asks for {named} as {what}, which this study lacks. The view is without it.")
        st.button("Drop it from the link", key=f"drop {key}", on_click=put, args=({key: list(kept)},))


def choose(
    label: str,
    options: Sequence[str],
    key: str,
    *,
    known: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
    unset: str | None = None,
    control: Callable[..., Any] = st.selectbox,
    **looks: Any,
) -> str:
    """One of the options: by default the first, or "" where `unset` names having none.

    `known` values are in the study, though not on offer here, so a link that has one is not at fault.
    `aliases` give the option that such a value stands for.
    """
    value = next(iter(_asked(label, options, key, known, aliases or {})), None if unset else options[0])
    if unset:
        looks |= {"index": None} | ({"placeholder": unset} if control is st.selectbox else {})
    if control is st.selectbox:
        looks.setdefault("width", 174)  # two fit side by side on a phone
    control(plain.label(label), options, key=_bound(key, value), **looks)
    return value or ""


def choose_some(
    label: str,
    options: Sequence[str],
    key: str,
    *,
    default: Sequence[str] = (),
    known: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
    **looks: Any,
) -> list[str]:
    # Where there is a default, an empty value stands for having chosen none.
    emptied = st.query_params.get_all(key) == [""] and "" not in options
    values = [] if emptied else _asked(label, options, key, known, aliases or {}) or list(default)
    st.multiselect(plain.label(label), options, key=_bound(key, values, [""] if default else None), **looks)
    return values


def number(label: str, low: Any, high: Any, default: Any, key: str, **looks: Any) -> Any:
    """A number of the same type as `low`."""
    value = default
    if asked := st.query_params.get(key):
        try:
            value = type(low)(asked)
        except ValueError:
            value = None
        if value is None or not low <= value <= high:
            misread(key, label.lower(), [asked])
            value = default
    st.number_input(plain.label(label), low, high, key=_bound(key, value), **{"width": 130, **looks})
    return value


def text(label: str, key: str, **looks: Any) -> str:
    value = st.query_params.get(key, "")
    st.text_input(label, key=_bound(key, value), **looks)
    return value


def tabs(titles: Mapping[str, str], key: str) -> str:
    """The parts of a page, of which only the chosen one is computed."""
    if len(titles) == 1:
        return next(iter(titles))
    looks: dict[str, Any] = {
        "format_func": titles.get,
        "required": True,
        "wrap": True,
        "label_visibility": "collapsed",
    }
    asked = st.query_params.get_all(key)
    return choose("Part", list(titles), key, known=asked, control=st.segmented_control, **looks)


def _asked(
    label: str, options: Sequence[str], key: str, known: Collection[str], aliases: Mapping[str, str]
) -> list[str]:
    given = st.query_params.get_all(key)
    asked = list(dict.fromkeys(each if each in options else aliases.get(each, each) for each in given))
    if strays := [value for value in asked if value not in options and value not in known]:
        misread(key, label.lower().rstrip("?"), strays, [value for value in asked if value not in strays])
    return [value for value in asked if value in options]


def _bound(key: str, value: Any, if_empty: Any = None) -> str:
    return bind(key, value, lambda new: {key: if_empty if new in ("", []) else new})
