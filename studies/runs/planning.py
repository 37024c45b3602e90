"""Which cells a call to `grade` is about, and which of them are missing."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple

import pandas as pd

from graders.errors import InputError, listing
from graders.grade import UNANSWERED, Draw
from graders.grader import Detector, Grader
from graders.hashing import digest
from graders.judge import Judge, served_model_of
from graders.models.served import ServedModel
from graders.trace import Trace
from studies.columns import Where, among, describe_filter, matching
from studies.runs.engine import Row
from studies.runs.report import Account
from studies.runs.returning import came_back, undone_grades
from studies.store import Store, audits, grade_designs, returning, runs, samples
from studies.store.grades import add_grades
from studies.store.traces import as_traces, read_traces
from studies.text import count

Share = float | Mapping[str, float] | None

_CELL = ["trace_id", "rater", "temperature", "repeat"]
_PAGE = 1_000


class Task(NamedTuple):
    """The draws that one grader still owes one trace."""

    grader: Grader
    trace: Trace
    input_hash: str
    draws: list[Draw]


@dataclass(frozen=True)
class Plan:
    """`cells` has trace_id, rater, temperature and repeat for each cell to ask for. It holds no text.

    `awaited` has the same for the missing cells that an open batch will bring. `undone` has, by rater, the
    `seq` of the grades to take back.
    """

    store: Store
    graders: Mapping[str, Grader]
    cells: pd.DataFrame
    accounts: dict[str, Account]
    sizes: pd.DataFrame
    notes: list[str]
    sample: str | None = None  # or an audit, or "all"; None where the traces were picked by their ids
    where: Where = None
    undone: Mapping[str, pd.Series] = field(default_factory=dict)
    awaited: pd.DataFrame | None = None

    def take_back_undone(self, table: str = "grades") -> None:
        with self.store.writing():
            for rater, seqs in self.undone.items():
                returning.bring_back(self.store, table, seqs.tolist(), rater)

    def record_design(self) -> None:
        """Store what the grades are for, before any of them is made or taken back."""
        grade_designs.record(self.store, list(self.graders), self.sample, describe_filter(self.where) or None)
        self.take_back_undone()

    def check_keys(self) -> None:
        for judge, model in served(self.graders.values()).items():
            if self.accounts[judge.name].missing:
                model.endpoint.check_key()

    def cells_of(self, graders: Iterable[Grader]) -> pd.DataFrame:
        return self.cells[self.cells["rater"].isin([grader.name for grader in graders])]

    def characters(self, judge: Judge, trace_ids: pd.Index) -> pd.Series:
        """The length of a judge's request for each of these traces."""
        parts = self.sizes.loc[trace_ids, list(judge.rubric.sees)].clip(upper=judge.max_chars)
        return parts.sum(axis=1) + len(judge.request(Trace("", ""), None).text)

    def save(self, rows: list[Row]) -> None:
        add_grades(self.store, rows)

    def tasks(self, cells: pd.DataFrame) -> Iterator[Task]:
        """Trace by trace, so that a provider's cache serves the repeats and a stopped run leaves pairs.

        Ids are hashes, so the traces that such a run has reached are a random part of all.
        """
        traces = read_pages(self.store, list(self.graders), sorted(cells["trace_id"].unique()))
        by_trace = groupby(draws_owed(cells), key=itemgetter(0))
        for (trace, hashes), (_, owed) in zip(traces, by_trace, strict=True):
            for _, rater, draws in owed:
                yield Task(self.graders[rater], trace, hashes[rater], draws)


def draws_owed(cells: pd.DataFrame) -> Iterator[tuple[Any, str, list[Draw]]]:
    """Each trace_id and rater with the draws of its cells, in the order of the ids."""
    rows = _rows(cells.sort_values("trace_id", kind="stable"))
    for (trace_id, rater), own in groupby(rows, key=itemgetter(0, 1)):
        yield trace_id, rater, [Draw(None if math.isnan(at) else at, repeat) for *_, at, repeat in own]


def _rows(cells: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(cells), _PAGE):
        yield from zip(*(cells[name].iloc[start : start + _PAGE].tolist() for name in _CELL), strict=True)


def read_pages(
    store: Store, raters: Sequence[str], trace_ids: Sequence[str]
) -> Iterator[tuple[Trace, dict[str, str]]]:
    """Each trace that the study has, with the hash of what each rater reads. One page is held at a time."""
    for start in range(0, len(trace_ids), _PAGE):
        ids = list(trace_ids[start : start + _PAGE])
        with store.reading():
            traces = {trace.trace_id: trace for trace in as_traces(read_traces(store, trace_ids=ids))}
            hashes = runs.input_hashes(store, raters, ids)
        for trace_id in filter(traces.__contains__, ids):
            yield traces[trace_id], {rater: hashes[trace_id, rater] for rater in raters}


def served(graders: Iterable[Grader]) -> dict[Judge, ServedModel]:
    return {g: model for g in graders if isinstance(g, Judge) and (model := served_model_of(g))}


def make_plan(
    store: Store,
    graders: Sequence[Grader],
    draws: Sequence[Draw],
    *,
    sample: str | None,
    where: Where = None,
    trace_ids: Iterable[str] | None = None,
    share: Share = None,
    again: Collection[str] = UNANSWERED,
) -> Plan:
    shares = _checked_shares({} if share is None else share, graders)
    parts, accounts, undone = [], {}, {}
    with store.reading():
        sizes = runs.trace_sizes(store)
        sample = sample_to_grade(store, sample, trace_ids)
        strata, notes = chosen(store, sizes, sample, where, trace_ids)
        for grader in graders:
            ids = _part(strata, shares[grader.name]) if grader.name in shares else strata.index
            if isinstance(grader, Judge):
                readable = (sizes.loc[ids, list(grader.rubric.sees)] > 0).all(axis=1).to_numpy()
                notes += no_prompt(grader, (~readable).sum())
                ids = ids[readable]
            own = [Draw(None, 0)] if isinstance(grader, Detector) else draws
            missing = runs.missing_cells(store, grader.name, ids, own, again)
            undone[grader.name] = undone_grades(store, grader, missing, again)
            missing = missing.drop(undone[grader.name].index)
            notes += came_back(grader.name, len(undone[grader.name]))
            accounts[grader.name] = new_account(served_model_of(grader), len(ids) * len(own), len(missing))
            parts.append(missing.assign(rater=grader.name))
    missing = pd.concat(parts, ignore_index=True)
    cells, awaited = missing.loc[~missing["in_batch"], _CELL], missing.loc[missing["in_batch"], _CELL]
    by_name = {grader.name: grader for grader in graders}
    return Plan(store, by_name, cells, accounts, sizes, notes, sample, where, undone, awaited)


def new_account(model: ServedModel | None, wanted: int, missing: int) -> Account:
    """Its cost is unknown where something is to be asked of a model that has no price."""
    return Account(wanted, missing, cost=None if missing and model and model.tariff is None else 0.0)


def no_prompt(grader: Grader, skipped: int) -> list[str]:
    return [f"{grader.name} skips {count(skipped, 'trace')} with no prompt."] if skipped else []


def sample_to_grade(store: Store, sample: str | None, trace_ids: Iterable[str] | None) -> str | None:
    if sample is None and trace_ids is None:
        return samples.MAIN if samples.MAIN in samples.all_samples(store) else samples.ALL
    return sample


def chosen(
    store: Store, sizes: pd.DataFrame, sample: str | None, where: Where, trace_ids: Iterable[str] | None
) -> tuple[pd.Series, list[str]]:
    """The stratum of each trace to grade, by its id, and what the user should know of the others."""
    notes = []
    if sizes.empty:
        raise InputError("This study has no traces to grade. Add some with study.add_traces().")
    if trace_ids is not None:
        if sample is not None:
            raise InputError("Give sample= or trace_ids=, not both.")
        strata = pd.Series("", index=pd.Index(list(dict.fromkeys(trace_ids)), dtype="str"))
        if len(strays := strata.index.difference(sizes.index)):
            raise InputError(f"This study has no trace {listing(strays, 3)}. See study.traces() for the ids.")
    elif sample in (None, samples.ALL):
        strata = pd.Series("", index=sizes.index)
    elif audit := audits.named_as_sample(store, str(sample)):
        strata = audits.read_frame(store, audit.name).query("drawn")["stratum"]
    else:
        name = samples.get_sample(store, sample or samples.MAIN).name
        strata = samples.read_members(store, name).set_index("trace_id")["stratum"]
        if late := len(samples.added_since(store, name)):
            notes.append(
                f'Added since sample "{name}" was drawn, and not graded: {count(late, "trace")}. '
                'Draw another sample, or use sample="all".'
            )
    if where:
        traces = read_traces(store, text=False)
        strata = strata[among(strata.index, traces["trace_id"][matching(traces, where)])]
    has_text = (sizes["response_status"].reindex(strata.index) == "ok").to_numpy()
    if not has_text.all():
        notes.append(f"Not graded: {count((~has_text).sum(), 'trace')} with an empty, failed or no response.")
    return strata[has_text], notes


def _checked_shares(share: float | Mapping[str, float], graders: Sequence[Grader]) -> Mapping[str, float]:
    names = [grader.name for grader in graders]
    shares = share if isinstance(share, Mapping) else dict.fromkeys(names, share)
    if not all(name in names and isinstance(part, Real) and 0 < part <= 1 for name, part in shares.items()):
        raise InputError(
            f"share is a part above 0 and up to 1, or maps some of the graders ({listing(names)}) to one, "
            f'as in {{"{names[-1]}": 0.2}}; not {share!r}.'
        )
    return shares


def _part(strata: pd.Series, share: float) -> pd.Index:
    """A random part, spread evenly over the strata. A larger share holds every smaller one."""
    lots = pd.Series([digest(["share", trace_id]) for trace_id in strata.index], index=strata.index)
    shuffled = strata[lots.sort_values().index]
    by_stratum = shuffled.groupby(shuffled)
    depth = by_stratum.cumcount() / by_stratum.transform("size")
    return depth.sort_values(kind="stable").index[: max(1, round(share * len(strata)))]
