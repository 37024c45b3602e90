"""Dev traces to improve a judge on, and test traces to score it on."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

from graders.errors import InputError, StoreError, check_share, listing
from graders.hashing import digest
from studies.caveats import voiding, warning
from studies.columns import By, Where, one_or_several
from studies.results.result import Result, figure, figures_frame
from studies.results.steps import Step
from studies.selection.derived import find_rater
from studies.selection.rater_ref import RaterRef, rater_names
from studies.selection.ratings import conditions
from studies.stats.estimate import exact_estimate
from studies.store import Store, splits
from studies.store.raters import PEOPLE
from studies.store.splits import DEV, SPLIT, TEST, Split
from studies.store.traces import clusters_of, read_traces
from studies.text import count

_FEW_CLUSTERS = 10
_JUDGES = ("judge", "judges", "rater", "old", "new")  # the parameters that name what an analysis scores


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Halves(Result):
    NAMES: ClassVar[Mapping[str, str]] = {"traces": "Traces", "clusters": "Clusters"}
    _COUNTS: ClassVar[Sequence[str]] = ("traces", "clusters")

    def _conclusion(self) -> Iterator[str]:
        dev, test = (
            " in ".join(
                count(self.estimate(f"{unit}s", split=side).value, unit) for unit in ("trace", "cluster")
            )
            for side in (DEV, TEST)
        )
        yield f"Dev has {dev}, and test has {test}."
        yield "A later trace joins the side of its cluster."

    def _next_step(self) -> Step:
        return Step("Improve the judge on dev, and score only the version that you choose on test.")


def split(store: Store, *, test: float = 0.5, seed: int = 0) -> Halves:
    """Split the traces by cluster into dev and test, in a new column `split`.

    A cluster's side depends on its name and the seed alone, so adding traces moves none.

    Args:
        test: the probability that a cluster goes to test.
        seed: another one gives another split.

    Returns:
        The number of traces and clusters on each side.

    Example:
        >>> study.split()
        >>> study.agreement("flip", "settled", where={"split": "test"})
    """
    check_share(test, "test")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise InputError(f"seed is a whole number from 0 up, not {seed!r}.")
    wanted, earlier = Split(float(test), int(seed)), splits.read_split(store)
    if earlier is None and SPLIT in read_traces(store, text=False):
        raise InputError(
            'The traces have a column "split" of their own. Filter by it as it is, or give it another name '
            'first: study.rename("split", "source_split").'
        )
    is_another = earlier is not None and (earlier.test, earlier.seed) != (wanted.test, wanted.seed)
    if earlier is None or is_another:
        splits.add_split(store, wanted)
    traces = read_traces(store, text=False)
    sides = {side: clusters_of(traces[traces[SPLIT] == side]) for side in (DEV, TEST)}
    rows = [
        figure(statistic, exact_estimate(number, len(traces), "count"), {SPLIT: side})
        for side, clusters in sides.items()
        for statistic, number in (("traces", len(clusters)), ("clusters", clusters.nunique()))
    ]
    notes = [
        f"Each cluster goes to test with probability {test:g}, by a hash of its name and the seed {seed}."
    ]
    if is_another:
        notes.append(
            warning("This replaces an earlier split, so test may hold traces that were seen as dev.")
        )
    if len(traces) and (fewest := min(each.nunique() for each in sides.values())) < _FEW_CLUSTERS:
        told = f"One side has {count(fewest, 'cluster')}. Add traces of other probes, or try another seed."
        notes.append(warning(told) if fewest else voiding(told, "One side is empty."))
    return Halves(title="Dev and test", notes=notes, figures=figures_frame(rows))


def names_split(columns: By | Where) -> bool:
    """Whether `by` or `where` names the split. A column is found in any case."""
    return SPLIT in (str(name).lower() for name in one_or_several(columns or ()))


def count_test_scores(store: Store, analysis: Callable[..., Any], *args: Any, **kwargs: Any) -> list[str]:
    """Record the judges that this call scored on test, and say how many versions that makes."""
    given = inspect.signature(analysis).bind(store, *args, **kwargs).arguments
    wanted = {str(column).lower(): values for column, values in (given.get("where") or {}).items()}
    by_side = names_split(given.get("by")) and SPLIT not in wanted
    if not (by_side or TEST in one_or_several(wanted.get(SPLIT, ()))) or not splits.read_split(store):
        return []
    notes: list[str] = []
    for judges, reference in _scored(store, given):
        versions = {_version(store, name): name for name in judges}
        known = splits.scored_on_test(store, reference)
        if versions.keys() - known.keys():
            with suppress(StoreError):  # a study that can only be read keeps no count
                splits.add_test_scores(store, reference, versions)
        if versions and len(seen := known | versions) > 1:
            told = f"{len(seen)} versions have been scored on test against {reference}"
            told += f": {listing(seen.values(), 6)}"
            notes.append(warning(f"{told}. That flatters the best of them. Choose on dev, and test once."))
    return notes


def _scored(store: Store, given: Mapping[str, Any]) -> Iterator[tuple[list[str], str]]:
    if "reference" in given:
        judges = [
            name for key in _JUDGES for name in rater_names(given.get(key, ())) if isinstance(name, str)
        ]
        yield judges, splits.reference_of(rater_names(given["reference"] or ()))
    elif "a" in given:  # either may be the reference, but never a judge for people or for imported labels
        ranks = {name: _rank(store, name) for name in (given["a"], given["b"])}
        for one, other in ((given["a"], given["b"]), (given["b"], given["a"])):
            if ranks[one] and ranks[one] >= ranks[other]:
                yield [one], other


def _rank(store: Store, name: str) -> int:
    kind = find_rater(store, RaterRef.parse(name)).kind
    return 0 if kind in PEOPLE else 1 if kind in ("imported", "detector", "majority") else 2


def _version(store: Store, name: str) -> str:
    rater = find_rater(store, RaterRef.parse(name))
    temperature = RaterRef.parse(conditions(store, name)[0]).temperature
    return digest([rater.name if rater.kind == "imported" else rater.fingerprint, temperature])
