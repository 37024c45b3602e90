"""What an edit did, or would do, and the one transaction that it does it in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

import pandas as pd

from graders.errors import listing
from studies.store import Store, removing, runs
from studies.store.audits import audit_names
from studies.store.catalogue import Thing
from studies.store.removing import Holdings
from studies.store.samples import all_samples
from studies.text import count, dollars, one_line

_NAMED: tuple[Thing, ...] = ("rater", "sample", "queue")
_PAST = {"Undo": "Undid", "Set": "Set"}


@dataclass(repr=False)
class Change:
    """What an edit took out or brought in. Each number is a size, whichever way it went.

    `traces`, `grades` and people's `labels` count rows, and `cost` is what those grades cost, in US dollars.
    `unmatched` lists the rows of a table that match no trace. `to_frame()` has a row for each rater.
    """

    _deed: str = ""
    dry_run: bool = False
    notes: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    _growth: Holdings = field(default_factory=lambda: Holdings(0, {}, {}))
    _names: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)  # by "Out" or "In", and kind

    @property
    def traces(self) -> int:
        return abs(self._growth.traces)

    @property
    def grades(self) -> int:
        return sum(abs(number) for number, _ in self._growth.grades.values())

    @property
    def labels(self) -> int:
        return sum(map(abs, self._growth.labels.values()))

    @property
    def cost(self) -> float:
        return sum(abs(cost) for _, cost in self._growth.grades.values())

    def to_frame(self) -> pd.DataFrame:
        """The columns rater, grades, labels and cost; negative where they left the study."""
        rows = [(rater, number, 0, cost) for rater, (number, cost) in self._growth.grades.items()]
        rows += [(person, 0, number, 0.0) for person, number in self._growth.labels.items()]
        return pd.DataFrame(sorted(rows), columns=["rater", "grades", "labels", "cost"])

    def __repr__(self) -> str:
        verb, _, rest = self._deed.partition(" ")
        done = f"Would {verb.lower()}" if self.dry_run else _PAST.get(verb, verb.removesuffix("e") + "ed")
        lines = [f"{done} {rest}.", *self._moved("Out", -1), *self._moved("In", 1), *self.notes]
        if self.unmatched:
            lines.append(
                f"No trace matches {count(len(self.unmatched), 'row')}: {listing(self.unmatched, 4)}."
            )
        return "\n".join(one_line(line, 600) for line in lines)

    def _moved(self, way: str, sign: int) -> list[str]:
        table = self.to_frame()
        graded, labelled = (table[sign * table[column] > 0] for column in ("grades", "labels"))
        cost = abs(graded["cost"].sum())
        parts = [
            sign * self._growth.traces > 0 and count(self.traces, "trace"),
            len(graded)
            and f"{count(abs(graded['grades'].sum()), 'grade')} of {listing(graded['rater'], 6)}"
            + (f", which cost {dollars(cost)}" if cost else ""),
            len(labelled)
            and f"{count(abs(labelled['labels'].sum()), 'label')} by {listing(labelled['rater'], 6)}",
            *(
                f"the {kind}{'s' * (len(names) > 1)} {listing(names, 6)}"
                for kind, names in self._names.get(way, {}).items()
            ),
        ]
        return [f"{way}: {'; '.join(map(str, told))}."] if (told := list(filter(None, parts))) else []


@contextmanager
def editing(store: Store, *, dry_run: bool = False, tally: bool = True) -> Iterator[Change]:
    """One transaction, with no run under way."""
    change = Change(dry_run=dry_run)
    with store.rehearsing() if dry_run else store.writing():
        runs.check_idle(store)
        with tallying(store, change) if tally else nullcontext():
            yield change


@contextmanager
def tallying(store: Store, change: Change) -> Iterator[None]:
    """Enter in `change` what the block took out or brought in."""
    before, named_before = removing.holdings(store), _names(store)
    yield
    change._growth, named = removing.holdings(store).minus(before), _names(store)
    change._names = {
        way: {kind: sorted(moved) for kind in one if (moved := one[kind] - other[kind])}
        for way, one, other in (("Out", named_before, named), ("In", named, named_before))
    }


def _names(store: Store) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {thing: removing.names_of(store, thing) for thing in _NAMED}
    return names | {"sample": set(all_samples(store)), "audit": set(audit_names(store))}
