"""The methods paragraph, written from what the study holds."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import pandas as pd

from graders.errors import listing
from graders.grade import Status
from graders.scale import label_text
from studies.columns import describe_filter
from studies.report.overview import NOT_FAILURES
from studies.results.result import Result, interval_methods
from studies.store import Store, audits, samples
from studies.store.grades import tally_grades
from studies.store.raters import GRADERS, Rater, all_raters
from studies.store.traces import ANSWERED, read_traces
from studies.text import count, tallied

_LIBRARIES = (
    "grader-studies",
    "duckdb",
    "pandas",
    "numpy",
    "scipy",
    "scikit-learn",
    "krippendorff",
    "pingouin",
)
_SIZES = {
    "equal": "equal sizes",
    "proportional": "proportional sizes",
    "stated": "stated sizes",
    "leaning": "square-root allocation",
}
_LEFT_OPEN = [Status.CANNOT_TELL, Status.UNSETTLED]


def methods(store: Store, results: Sequence[Result]) -> str:
    with store.reading():
        sentences = [_corpus(store), *_samples(store), *_audits(store), *_raters(store)]
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return " ".join([*sentences, *_intervals(results), f"Computed with {libraries}."])


def _corpus(store: Store) -> str:
    traces = read_traces(store, text=False)
    told = f"The study holds {count(len(traces), 'trace')} of {count(traces['probe_id'].nunique(), 'probe')}"
    if targets := sorted(traces["target_model"].dropna().unique()):
        told += f", answered by {listing(targets)}"
    unanswered = int((~traces["response_status"].isin(ANSWERED)).sum())
    return f"{told}; {unanswered:,} had an empty or failed response."


def _samples(store: Store) -> Iterator[str]:
    for name, sample in samples.all_samples(store).items():
        strata, design = samples.read_strata(store, name), sample.design
        how = "at random"
        if design["by"]:
            how = f"from {count(len(strata), 'stratum', 'strata')} by {' and '.join(design['by'])}"
            how += f", with {_SIZES.get(design['allocation'], design['allocation'])}"
        if design["where"]:
            how = f"with {describe_filter(design['where'])}, {how}"
        yield (
            f'Sample "{name}" draws {strata["size"].sum():,} of {count(strata["population"].sum(), "trace")} '
            f"{how} (seed {design['seed']}); its estimates are weighted by the inverse inclusion probability."
        )


def _audits(store: Store) -> Iterator[str]:
    for name, audit in audits.all_audits(store).items():
        frame, design = audits.read_frame(store, name), audit.design
        drawn, available = frame["place"][frame["drawn"]].nunique(), frame["place"].nunique()
        among = "" if design["sample"] == samples.ALL else f' of sample "{design["sample"]}"'
        among += f" with {describe_filter(design['where'])}" if design["where"] else ""
        by = " and ".join([f"the verdicts of {design['rater']}", *design.get("by", ())])
        yield (
            f'Audit "{name}" draws {drawn:,} of {count(available, audit.unit)}{among} for people to label, '
            f"stratified by {by}, with {_SIZES[design['allocation']]} (seed {design['seed']}); its labels "
            "are weighted by the inverse inclusion probability."
        )


def _raters(store: Store) -> Iterator[str]:
    raters = all_raters(store)
    for name, tally in tally_grades(store).groupby("rater"):
        rater, statuses = raters[str(name)], tally.groupby("status")["grades"].sum()
        gave = count(statuses.sum(), "grade") + _draws(rater, tally)
        failed, open_ = statuses.drop(list(NOT_FAILURES), errors="ignore"), statuses.filter(_LEFT_OPEN)
        told = f"{failed.sum():,} failed ({tallied(failed.items())})" if len(failed) else "none failed"
        told += f" and {open_.sum():,} gave no verdict ({tallied(open_.items())})" if len(open_) else ""
        yield f'The rater "{name}" ({_described(rater, tally)}) gave {gave}, of which {told}.'


def _described(rater: Rater, tally: pd.DataFrame) -> str:
    parts: list[str] = [rater.kind]
    if "rubric" in rater.identity:
        parts.append(f"rubric {rater.identity['rubric']} version {rater.identity['version']}")
    if models := sorted(tally["model"].dropna().unique()):
        parts.append(f"answered by {listing(models)}")
    if rater.kind in GRADERS:
        parts.append(f"fingerprint {rater.fingerprint}")
    return "; ".join(parts)


def _draws(rater: Rater, tally: pd.DataFrame) -> str:
    told = ""
    if rater.kind == "judge" or tally["temperature"].notna().any():
        temperatures = tally["temperature"].drop_duplicates().sort_values()
        named = ["the provider's default" if pd.isna(each) else label_text(each) for each in temperatures]
        told = f" at temperature{'s' * (len(named) > 1)} {listing(named)}"
    repeats = tally["repeat"].nunique()
    return f"{told} with up to {repeats} repeats" if repeats > 1 else told


def _intervals(results: Sequence[Result]) -> Iterator[str]:
    named = (method.partition(" (")[0] for result in results for method in interval_methods(result.figures))
    if kinds := sorted(set(named)):
        yield (
            f"Intervals are at 95% ({'; '.join(kinds)}); the note under each result says which "
            "weights, strata and clusters they respect."
        )
