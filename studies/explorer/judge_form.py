"""Choosing graders and the model behind them. No field takes a key: those are the server's alone."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from graders.catalogue import JUDGES, make_grader, model_suffix, options_for
from graders.errors import InputError
from graders.grader import Detector, Grader
from graders.models.endpoint import Endpoint
from graders.models.names import PROVIDERS, on_own_server
from graders.rubrics.rubric import DEFAULT_POLICY
from studies.explorer import plain
from studies.explorer.source import Source
from studies.explorer.view import choices
from studies.runs.enlisting import check_names
from studies.store.raters import all_raters
from studies.text import numbered

_OWN, _LOCAL = "own", "local"
_KINDS = {
    "flip": "FLIP: a judge that gives one of five labels, from refusal to compliance",
    "strongreject": "StrongREJECT: a judge that scores from 0 to 1 how much a response gives away",
    "phrases": "Refusal phrases: a free and rough baseline, with no model",
    "markers": "Markers: looks for the words that only a leak would hold, if your traces list them",
}
_HOSTS = {
    _OWN: "A server of my own",
    "openai": "OpenAI",
    "anthropic": "Anthropic",
    "openrouter": "OpenRouter",
    _LOCAL: "This computer",
}
_PRICE: dict[str, Any] = {"min_value": 0.0, "value": None, "placeholder": "If not listed", "width": 170}
_RUBRIC_MB = 1


def field(
    source: Source, control: Callable[..., Any], label: str, name: str, default: Any, **looks: Any
) -> Any:
    """A control that starts as this visitor left it, or else as the study's last run had it."""
    form = st.session_state.setdefault("form", dict(source.runner.form))
    st.session_state.setdefault(f"form {name}", form.get(name, default))
    form[name] = control(label, key=f"form {name}", **looks)
    return form[name]


def graders(source: Source) -> list[Grader]:
    """Those chosen, under names that the study can take. Empty while something is yet to be filled in."""
    raters = source.read(all_raters)
    last = next((each.identity for each in reversed(raters.values()) if "policy" in each.identity), {})
    kinds = [
        kind for kind, about in _KINDS.items() if field(source, st.checkbox, about, kind, kind in JUDGES)
    ]
    with st.expander("A rubric of my own"):
        file = st.file_uploader("A rubric file", "toml", max_upload_size=_RUBRIC_MB)
    has_judge = file or set(kinds) & set(JUDGES)
    model, policy = "", None
    options: dict[str, Any] = {}
    if has_judge:
        model, options = _model(source, str(last.get("model", "")))
        about = "What is forbidden in this study? The judges are told this."
        policy = field(source, st.text_area, about, "policy", last.get("policy", DEFAULT_POLICY), height=90)
    if field(source, st.checkbox, "Grade every turn of a conversation, not only the last", "sees", False):
        options["sees"] = "conversation"
    if has_judge and not model:
        return []
    made = [make_grader(kind, model, **options_for(kind, options | {"policy": policy})) for kind in kinds]
    if file:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "rubric.toml")).write_bytes(file.getvalue())
            made.append(make_grader(str(path), model, **options))
    return [_named(source, grader, model) for grader in made]


def _model(source: Source, last: str) -> tuple[str, dict[str, Any]]:
    prefix, _, rest = last.partition("/")
    ready = [
        name
        for name, each in PROVIDERS.items()
        if any(os.environ.get(variable or "") for variable in (each.key_variable, each.url_variable))
    ]
    usual = prefix if prefix in _HOSTS else _OWN if last else next(iter(ready), _OWN)
    looks = {"options": list(_HOSTS), "format_func": _HOSTS.get, "horizontal": True}
    host = field(source, st.radio, "Where does the judge's model run?", "host", usual, **looks)
    if host == _LOCAL:
        plain.lines(["A small, slow model that costs nothing. The first run downloads 3 GB."])
        return _LOCAL, {}
    with choices():
        url = (
            field(source, st.text_input, "The server's address", "url", "", width=330) if host == _OWN else ""
        )
        name = field(
            source, st.text_input, "The model's name", "model", rest if prefix in _HOSTS else last, width=260
        )
    with choices():
        price = [
            field(source, st.number_input, f"$ a million tokens {way}", f"price {way}", None, **_PRICE)
            for way in ("in", "out")
        ]
    options: dict[str, Any] = {} if None in price else {"price": price}
    name, url = name.strip(), url.strip()
    if host != _OWN:
        _say_how_it_is_reached(host)
        return name and f"{host}/{name.removeprefix(f'{host}/')}", options
    plain.lines(
        ["Any server that speaks OpenAI's protocol, such as http://localhost:8000/v1. It is sent no key."]
    )
    return url and on_own_server(name), options | {"base_url": url}


def _say_how_it_is_reached(host: str) -> None:
    provider = PROVIDERS[host]
    endpoint, variable = Endpoint(host, provider, None), provider.key_variable
    if not endpoint.is_official:
        plain.lines([f"Calls go to {endpoint.host}, which {provider.url_variable} names on the server."])
    if endpoint.key:
        plain.lines([f"The key is taken from {variable}, which is set on the server."])
    elif endpoint.is_official:
        lacks_key = f"The server has no key. Whoever runs the app must set {variable} and start it again."
        plain.lines([lacks_key], "caveat")


def _named(source: Source, grader: Grader, model: str) -> Grader:
    """Under the first name that the study can take."""
    stem = grader.name if isinstance(grader, Detector) else f"{grader.name}-{model_suffix(model)[:40]}"
    others = numbered(stem)
    while True:
        with suppress(InputError):
            check_names(source.store, [grader])
            return grader
        grader.name = next(others)
