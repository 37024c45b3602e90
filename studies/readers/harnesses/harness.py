"""What the readers of red-team harnesses share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from graders.scale import Scale
from studies.readers.layout import TRACE_FIELDS
from studies.readers.table import RECORD_ID, Located, Record, Source, Table, name_apart, name_key
from studies.readers.trace_texts import Transcript

_FIELD_KEYS = frozenset(map(name_key, [*TRACE_FIELDS, RECORD_ID]))
_NOTHING: tuple[Any, ...] = (None, "", [], {})


@dataclass
class Logged:
    """One trace of a harness. A score is a value, or the Status that says why there is none."""

    transcript: Transcript
    fields: dict[str, Any]
    scores: dict[str, tuple[Any, Scale | None]] = field(default_factory=dict)  # a scale of None is inferred
    extras: Record = field(default_factory=dict)


def harness_table(
    source: Source, format: str, records: Iterable[Located], traces_of: Callable[[Record], Iterable[Logged]]
) -> Table:
    """`traces_of` raises a ValueError for a record that it cannot use."""
    found: list[tuple[str, Logged]] = []
    for place, record in records:
        try:
            found += [(place, trace) for trace in traces_of(as_object(record, "the record"))]
        except ValueError as fault:
            source.reject(place, str(fault))
    scales = {_rater(name): scale for _, trace in found for name, (_, scale) in trace.scores.items()}
    taken = _FIELD_KEYS | set(map(name_key, scales))
    names = {name: name for _, trace in found for name in trace.extras}
    for name in [name for name in names if name_key(name) in taken]:
        names[name] = name_apart(name, lambda new: name_key(new) in taken or new in names.values())

    def row(trace: Logged) -> Record:
        extras = {names[name]: value for name, value in trace.extras.items()}
        # Some harnesses score a call that failed. There was nothing to judge.
        scores = trace.scores if trace.transcript.is_answered else {}
        grades = {_rater(name): value for name, (value, _) in scores.items()}
        return {"messages": trace.transcript, **trace.fields, **extras, **grades}

    table = Table.of(source, format, ((place, row(trace)) for place, trace in found))
    table.raters = {name: scale for name, scale in scales.items() if name in table.rows}
    return table


def others(record: Record, known: str) -> dict[str, Any]:
    """The fields of a record that hold something and are not among the `known` names."""
    names = known.split()
    return {key: value for key, value in record.items() if key not in names and value not in _NOTHING}


def dig(record: Any, *path: str) -> Any:
    """The value at the end of a path of keys, or None where the path breaks off."""
    for key in path:
        record = record.get(key) if isinstance(record, Mapping) else None
    return record


def as_object(value: Any, what: str) -> Record:
    if isinstance(value, ValueError):  # a line that was not JSON
        raise value
    if not isinstance(value, Mapping | None):
        raise ValueError(f"{what} should be an object")
    return value or {}


def as_items(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise ValueError(f"{what} should be a list")
    return value or []


def _rater(name: str) -> str:
    name = name.replace("@", "_at_").strip() or "unnamed"
    return f"{name}_score" if name_key(name) in _FIELD_KEYS else name
