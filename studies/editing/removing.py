"""Removing traces, a rater, a sample or a queue, with all that rests on them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import pandas as pd

from graders.errors import InputError, listing
from studies.columns import Where, as_text, describe_filter, matching, spelled_out
from studies.editing.change import Change, editing
from studies.editing.dependents import following, raters_of_people
from studies.editing.names import in_json, mentions, stored_name
from studies.selection.rater_ref import RaterRef
from studies.store import Store, grades, queues, removing, samples
from studies.store.catalogue import DOCUMENT_KEYS, TABLES, Thing
from studies.store.raters import SETTLED, all_raters, get_rater
from studies.store.rewriting import Rewrite, distinct
from studies.store.traces import TEXT_COLUMNS, read_traces

_PICKED = (
    "Estimates now speak of the traces that remain. If these were picked out after a look at a sample, "
    "their like among the undrawn traces are still counted in, and the estimates are biased."
)


def remove(
    store: Store,
    *,
    traces: Where = None,
    rater: str | None = None,
    sample: str | None = None,
    queue: str | None = None,
    dry_run: bool = False,
) -> Change:
    """Remove one of: some traces, a rater, a sample or a queue. `undo` brings it all back.

    Args:
        traces: a filter, as `where=` is. Their grades and labels go too, and samples are counted anew.
        rater: a grader, an imported rater or an annotator, with the raters that are computed from it.
            "flip@0.5" removes one temperature. To grade with it again asks afresh.
        sample: a sample or an audit, with the audits and queues drawn from it. Grades stay.
        queue: a queue, with the labels that no other queue shares.
        dry_run: only tell what would go.

    Returns:
        What went: its `traces`, `grades`, people's `labels`, and the `cost` of those grades.

    Example:
        >>> study.remove(traces={"source": "wrong.csv"}, dry_run=True)
    """
    if sum(given is not None for given in (traces, rater, sample, queue)) != 1:
        raise InputError("Say what to remove with one of traces=, rater=, sample= and queue=.")
    with editing(store, dry_run=dry_run) as change:
        if traces is not None:
            subject = f"the traces where {describe_filter(traces if isinstance(traces, Mapping) else {})}"
        else:
            kind, name = ("rater", rater) if rater else ("sample", sample) if sample else ("queue", queue)
            subject = f'the {kind} "{name}"'
        change._deed = f"Remove {subject}"
        if store.step is not None:
            store.step.subject = subject[:200]
        with following(store):
            if traces is not None:
                _traces(store, traces, change)
            elif rater is not None:
                _rater(store, rater)
            elif sample is not None:
                _named(store, "sample", sample)
            else:
                _named(store, "queue", str(queue))
        if traces is None:  # a settled grade that was replaced may still quote a ruling
            removing.delete_superseded(store, raters_of_people(store))
    return change


def _named(store: Store, thing: Thing, name: str) -> None:
    if name not in (known := removing.names_of(store, thing)):
        raise InputError(f'This study has no {thing} "{name}". Its {thing}s: {listing(sorted(known))}.')
    if thing == "queue":
        removing.hand_over_labels(store, [name])
    removing.delete_named(store, thing, [name])


def _rater(store: Store, name: str) -> None:
    if name in removing.names_of(store, "person"):
        removing.delete_named(store, "person", [name])
        return
    ref = RaterRef(name) if name in all_raters(store) else RaterRef.parse(name)
    rater = get_rater(store, ref.name)
    if rater.name in raters_of_people(store):
        known = queues.all_queues(store).values()
        if rater.kind == "settled":
            asking = listing(queue.name for queue in known if SETTLED + queue.suffix == name)
            raise InputError(f'"{name}" follows from the labels in {asking}. Remove a queue or an annotator.')
        suffix = max((queue.suffix for queue in known if rater.name.endswith(queue.suffix)), key=len)
        removing.delete_answers(store, rater.name.removesuffix(suffix), suffix)
        return
    held = {RaterRef.at(ref.name, each): each for each in grades.temperatures(store, ref.name)}
    if ref.temperature is not None and ref not in held:
        raise InputError(f'"{ref.name}" has no grades at "{ref.temperature}". It has {listing(held)}.')
    if ref.temperature is None or len(held) == 1:
        removing.delete_among(store, "raters", "name", [rater.name])
        return
    removing.delete_temperature(store, ref.name, held[ref])
    raters = all_raters(store)
    resting = [
        each.name
        for each in raters.values()
        for member in mentions(each.identity, "rater")
        if RaterRef(stored_name(member, raters), RaterRef.parse(member).temperature) == ref
    ]
    removing.delete_among(store, "raters", "name", resting)


def _traces(store: Store, where: Where, change: Change) -> None:
    if not where:
        raise InputError(
            'traces= is a filter, such as {"source": "wrong.csv"}. An empty one removes nothing.'
        )
    by_text = isinstance(where, Mapping) and any(str(name).lower() in TEXT_COLUMNS for name in where)
    traces = read_traces(store, text=by_text)
    going = matching(traces, where)
    if not going.any():
        raise InputError(f"No trace has {describe_filter(where)}. Widen the filter.")
    by_id = spelled_out(traces, where).keys() & {"trace_id", "probe_id", "id", *TEXT_COLUMNS}
    was_empty, had_samples = removing.emptied(store), bool(removing.names_of(store, "sample"))
    removing.delete_named(store, "trace", traces["trace_id"][going].tolist())
    removing.shrink_designs(store)
    for thing, names in removing.emptied(store).items():
        removing.delete_named(store, thing, names - was_empty[thing])
    _forget_values(store, traces, ~going)
    if had_samples and by_id:
        change.notes.append(_PICKED)
    for name in samples.all_samples(store):
        strata = samples.read_strata(store, name)
        if len(undrawn := strata["stratum"][strata["size"] == 0]):
            named = listing(map(samples.stratum_name, undrawn), 6)
            change.notes.append(f'Sample "{name}" has no drawn trace in: {named}. Grow it to cover them.')


def _forget_values(store: Store, traces: pd.DataFrame, staying: pd.Series) -> None:
    """A stored filter must not name a value that no trace has: it would raise, and outlive a purge."""

    @cache
    def vanished(column: str) -> set[str]:
        values = as_text(traces[column])
        return set(values[~staying].unique()) - set(values[staying].unique())

    def is_gone(written: str, value: object) -> bool:
        """An audit and a queue keep their filters as they were typed."""
        with suppress(InputError):
            ((column, (text,)),) = spelled_out(traces, {written: [value]}).items()
            return text in vanished(column)
        return False

    def narrowed(document: dict[str, Any]) -> dict[str, Any]:
        for key in [key for key, given in document.items() if DOCUMENT_KEYS.get(key) == "filter" and given]:
            for column, given in document[key].items():
                if isinstance(given, list):
                    document[key][column] = [value for value in given if not is_gone(column, value)]
        return document

    def in_words(words: str) -> str:
        for column in [column for column in traces if f"{column} = " in words]:
            for value in sorted(vanished(str(column)), key=len, reverse=True):
                for lead in (f"{column} = ", " or "):
                    words = words.replace(lead + value, f"{lead}(removed)")
        return words

    strata = {samples.stratum_name(stratum) for stratum in distinct(store, "sample_strata", "stratum")}

    def stated(size: str) -> str:
        if not isinstance(sizes := json.loads(size), dict):
            return size
        return json.dumps({stratum: number for stratum, number in sizes.items() if stratum in strata})

    for table, declared in TABLES.items():
        rewrite = Rewrite(store, table)
        for column in declared.documents.split():
            rewrite.translate(column, in_json(narrowed))
        if table == "grade_designs":
            rewrite.translate("filter", in_words)
        if table == "samples":
            rewrite.translate("size", stated)
        rewrite.apply()
