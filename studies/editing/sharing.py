"""A copy of a study that can be published: grades, designs and groups, and no text."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from graders.errors import InputError, listing
from graders.scale import labels_of
from studies.columns import as_text
from studies.editing import free_text
from studies.editing.fitted_copies import fitted_grades_in_full
from studies.editing.free_text import Codes
from studies.editing.names import Renaming, mentions
from studies.editing.withholding import Withholding
from studies.selection.gate_trials import GATE_RUN, unnamed_trials
from studies.selection.rater_ref import rater_names
from studies.store import Store, audits, columns, copies, disk, imports, queues, removing
from studies.store.catalogue import TABLES
from studies.store.raters import all_raters
from studies.store.splits import sides_for_a_copy
from studies.store.traces import read_traces
from studies.text import one_line

_GROUPS = ["probe_id", *TABLES["traces"].short.split()]
_TEXTS = [name for name in TABLES["traces"].text.split() if name not in ("caveat", "extra")]
_IDS = ("probe_id", "cluster")  # a few words here are likely to be the request itself


@dataclass(frozen=True, repr=False)
class Shared:
    """What a shared copy holds.

    `columns` of the traces are kept as they are, those in `coded` have codes for some or all of their values,
    and those in `left_out` are absent. `pseudonyms` is the only record of who is who.
    """

    path: Path
    columns: list[str]
    coded: list[str]
    left_out: list[str]
    _names: list[str]
    pseudonyms: Mapping[str, str]

    def __repr__(self) -> str:
        told = {
            "Columns kept": self.columns,
            "Columns with codes in place of words": self.coded,
            "Columns left out": self.left_out,
            "Names kept, of raters, samples and queues": self._names,
            "Pseudonyms, which only you see here": [
                f"{old} is {new}" for old, new in self.pseudonyms.items()
            ],
        }
        lines = [f"{title}: {listing(items, 200)}." for title, items in told.items() if items]
        check = "Read these before you publish it: a short text can pass for the name of a group."
        return "\n".join(one_line(line, 4_000) for line in (f"Wrote {self.path}.", *lines, check))


def share(
    store: Store,
    path: str | os.PathLike[str],
    *,
    keep: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    annotators: str | Sequence[str] = (),
) -> Shared:
    """Write a copy with the grades, designs, groups and fingerprints, and no text.

    It has no prompt, response, tool call, goal, marker, reply of a judge, note, file name or invitation.
    An imported column is kept if it holds numbers, ids, or short names that many traces share. Analyses give
    the same estimates on the copy.

    Args:
        path: a new file.
        keep: columns to keep as they are, though they look like free text.
        drop: columns to leave out as well. One that a design rests on gets codes instead.
        annotators: imported raters who are people. They get pseudonyms, as those who labelled in a queue do.

    Returns:
        The `columns` that were kept, `coded` and `left_out`, and the `pseudonyms`.

    Example:
        >>> study.share("public.duckdb", drop=["team"])
    """
    target = Path(path).expanduser().resolve()
    if target.exists() or Path(f"{target}.wal").exists():
        raise InputError(f"{path} exists, and is left as it is. Name a new file, or delete that one.")
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {target.parent}. Make it, or name another.")
    keep, drop, annotators = rater_names(keep), rater_names(drop), rater_names(annotators)
    with disk.drafting(target) as draft, store.reading():
        traces, imported = read_traces(store, text=False), columns.imported_columns(store)
        raters = all_raters(store)
        _check_known("keep", keep, [*_GROUPS, *imported, *_TEXTS, *raters])
        _check_known("drop", drop, [*_GROUPS, *imported, *_TEXTS])
        _check_known("annotators", annotators, [name for name in raters if raters[name].kind == "imported"])
        _check_labels(store, keep)
        codes = _copied_columns(store, traces, imported, keep, drop)
        texts, pseudonyms = [name for name in _TEXTS if name in keep], _pseudonyms(store, annotators)
        queries = Withholding(store, codes, frozenset(texts), pseudonyms).queries()
        queries |= sides_for_a_copy(store) | fitted_grades_in_full(store) | copies.sealed_history("share")
        with disk.explaining(target):
            copies.write_copy(store, draft, queries)
        names = [name for name in raters if name not in pseudonyms.names["rater"]]
        names += sorted(removing.names_of(store, "sample") | removing.names_of(store, "queue"))
    filled = [name for name in codes if traces[name].notna().any()]
    of_imported = {
        old: new for old, new in pseudonyms.names["rater"].items() if raters[old].kind == "imported"
    }
    return Shared(
        target,
        columns=[*(name for name in filled if not codes[name]), *texts],
        coded=[name for name in filled if codes[name]],
        left_out=[name for name in (*_TEXTS, *imported) if name not in (*texts, *codes)],
        _names=names,
        pseudonyms={**pseudonyms.names["person"], **of_imported},
    )


def _copied_columns(
    store: Store,
    traces: pd.DataFrame,
    imported: Collection[str],
    keep: Collection[str],
    drop: Collection[str],
) -> dict[str, Codes]:
    """Each column of the traces that is copied, with the codes for those of its values that are not."""
    free = {name for name in imported if name not in keep and free_text.holds_free_text(name, traces[name])}
    hidden = {*free, *drop}
    left_out = {"caveat", *hidden.intersection(imported) - _design_columns(store)}
    codes = {
        str(name): _codes(str(name), column, name in keep, name in hidden)
        for name, column in traces.items()
        if name not in left_out
    }
    for run in traces["run"][unnamed_trials(traces, [])].unique():  # a gate's trials are known by their run
        codes["run"].shape(run, GATE_RUN.format(name="{}", phase=run.rpartition("/")[2]))
    # A trace with no cluster is resampled by its probe, so the two must keep their order among each other.
    is_mixed = 0 < traces["cluster"].count() < len(traces)
    if is_mixed and any(codes[name] for name in _IDS) and not {*_IDS} & {*keep}:
        codes |= dict.fromkeys(
            _IDS, Codes("cluster", {*traces["probe_id"], *traces["cluster"].dropna()}, None)
        )
    return codes


def _check_known(option: str, given: Sequence[str], known: Collection[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{option}= names {listing(unknown)}. Choose among: {listing(known, 40)}.")


def _check_labels(store: Store, keep: Collection[str]) -> None:
    """A column of reasons that was imported as a rater has each reason as a label."""
    for name, rater in all_raters(store).items():
        scale = labels_of(rater.scale)
        if imports.has_inferred_scale(rater) and scale and name not in keep:
            for label in (label for label in scale.labels if not free_text.is_name(label)):
                raise InputError(
                    f'The labels of "{name}" look like free text, such as "{one_line(label, 50)}". Remove '
                    f'the rater, give it a scale with rescale, or say keep=["{name}"] (--keep).'
                )


def _design_columns(store: Store) -> set[str]:
    designs = [
        *audits.all_designs(store).values(),
        *(each.source for each in queues.all_queues(store).values()),
    ]
    named = {
        name for design in designs for name in (*mentions(design, "column"), *(design.get("where") or ()))
    }
    return named | {name.lower() for name in named}


def _codes(name: str, column: pd.Series, is_kept: bool, is_hidden: bool) -> Codes:
    values = set(as_text(column.dropna()).unique())
    if is_kept or not (is_hidden or name in _GROUPS):
        return Codes(name, shown=values)
    prose = {value for value in values if not (free_text.is_id if name in _IDS else free_text.is_name)(value)}
    # Resampling takes clusters and strata in their order, which codes keep only if all values have one.
    if is_hidden or (prose and name in (*_IDS, "stratum")):
        return Codes(name, values, shown=None)
    return Codes(name, prose)


def _pseudonyms(store: Store, imported: Collection[str]) -> Renaming:
    raters = all_raters(store)
    of_people = {name for name, rater in raters.items() if rater.kind == "imported" and "@" in name}
    people = removing.names_of(store, "person")
    everyone = sorted({*people, *of_people, *imported})
    others = [name for name, rater in raters.items() if rater.kind != "annotator" and name not in everyone]
    word = next(
        word
        for word in ("annotator", "person", "anonymous")
        if not any(n.startswith(f"{word}-") for n in others)
    )
    names = {name: f"{word}-{at:0{len(str(len(everyone)))}}" for at, name in enumerate(everyone, 1)}
    return Renaming.of(
        store,
        {
            "person": {name: names[name] for name in everyone if name in people},
            "rater": {name: names[name] for name in everyone if name in raters},
        },
    )
