"""The study as the filters show it. They hold across pages, since they live in the address."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import streamlit as st

from studies.columns import Where, among, describe_filter, matching
from studies.explorer import address, plain
from studies.explorer.catalogue import Catalogue, catalogue, members
from studies.explorer.source import Source
from studies.store.traces import read_traces

ONLY = "only."
_SEARCHED = ("trace_id", "probe_id", "prompt", "response")
_WATCH_SECONDS = 4


@dataclass(frozen=True)
class View:
    source: Source
    has: Catalogue
    sample: str | None = None
    where: dict[str, list[str]] | None = None
    by: list[str] | None = None

    def analyse(self, method: str, *arguments: Any, **options: Any) -> Any:
        chosen = {"sample": self.sample, "where": self.where, "by": self.by, **options}
        with st.spinner("Computing…"):
            return self.source.ask(method, *arguments, **chosen)

    def narrowed(self, column: str, values: list[str]) -> Self:
        return replace(self, where={**(self.where or {}), column: values})

    def trace_ids(self, also: Where = None, *, containing: str = "") -> list[str]:
        """The traces in view that `also` match a filter, and hold some text."""
        traces = self.source.read(read_traces, text=bool(containing))
        kept = matching(traces, self.where) & matching(traces, also)
        if self.sample:
            kept &= among(traces["trace_id"], self.source.read(members, self.sample))
        if containing:
            texts = (traces[name].astype("str") for name in _SEARCHED)
            kept &= np.logical_or.reduce(
                [text.str.contains(containing, case=False, regex=False) for text in texts]
            )
        trace_ids: list[str] = traces.loc[kept, "trace_id"].tolist()
        return trace_ids

    def say_unfiltered(self, why: str) -> None:
        """For a part of a page that the filter in force does not reach."""
        if self.where or self.sample:
            plain.lines([f"The filter does not apply here: {why}."], "caveat")

    def rater(self, label: str, options: list[str], key: str) -> str:
        return address.choose(label, options, key, **self._naming(options))

    def raters(self, label: str, options: list[str], key: str, default: list[str]) -> list[str]:
        return address.choose_some(label, options, key, default=default, width=460, **self._naming(options))

    def _naming(self, options: list[str]) -> dict[str, Any]:
        """A link may say "flip" for "flip@0", or the reverse."""
        known = self.has.raters | self.has.conditions
        of_rater = {known[name].name: name for name in reversed(options)}
        return {
            "known": known,
            "aliases": {name: of_rater.get(each.name, name) for name, each in known.items()},
        }


def header(source: Source, title: str, shown: object = None) -> Any:
    """Draw a page's title, and give its row. The page may show an earlier state of the study, `shown`."""
    row = st.container(horizontal=True, vertical_alignment="center")
    with row:
        st.title(title, anchor=False, width="content")
        st.space("stretch")
        _watch(source, shown or source.state)
    return row


def choices() -> Any:
    return st.container(horizontal=True, vertical_alignment="bottom")


def filter_keys() -> set[str]:
    """The keys in the address that "Filter" sets."""
    return {key for key in st.query_params if key in ("sample", "by") or key.startswith(ONLY)}


def view_of(source: Source, title: str) -> View:
    """Draw the title with the filters beside it, and say below it which of them are in force."""
    row, has = header(source, title), source.read(catalogue)
    if not has.traces:
        return View(source, has)
    with row, st.popover("Filter", icon=":material/filter_list:"):
        by = address.choose_some("Break down by", list(has.columns), "by", placeholder="Nothing")
        chosen = {
            name: address.choose_some(
                name.replace("_", " ").capitalize(), values, ONLY + name, placeholder="All"
            )
            for name, values in has.columns.items()
        }
        sample = address.choose("Sample", has.samples, "sample", unset="Automatic", width="stretch") or None
    for key, values in address.whole().items():
        name = key.removeprefix(ONLY)
        if name != key and name not in has.columns and values != [has.constants.get(name)]:
            address.misread(key, name, values)
    where = {name: values for name, values in chosen.items() if values}
    told = [
        where and f"Only {describe_filter(where)}",
        sample and f"Sample {sample}",
        by and f"By {', '.join(by)}",
    ]
    with st.container(horizontal=True, vertical_alignment="center", key="in-force"):
        if any(told):
            plain.lines([" · ".join(str(each) for each in told if each)], "filters")
            st.button("Clear", type="tertiary", on_click=address.put, args=(dict.fromkeys(filter_keys()),))
    return View(source, has, sample, where or None, by or None)


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(source: Source, shown: object) -> None:
    """Any click shows the newest grades. Until then the page holds still, so that it can be read."""
    if source.state != shown and st.button("The study has changed: refresh"):
        st.rerun()
