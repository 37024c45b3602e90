"""JSON that no harness wrote: records, in a list or under a key, or a DataFrame's columns."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from graders.errors import listing
from studies.readers.table import Located, Source, Table, name_key, numbered


def read_records(source: Source, format: str, records: Iterable[Located]) -> Table:
    return Table.of(source, format, _flattened(source, records))


def records_in(source: Source, place: str, document: dict[str, Any]) -> list[Located]:
    """The records of one JSON document."""
    parts = list(document.values())
    names = {name_key(name) for name in document} & source.known_names
    match document:
        case {"columns": [*titles], "data": [*rows]} if all(isinstance(row, list) for row in rows):
            return numbered((dict(zip(map(str, titles), row, strict=False)) for row in rows), "record")
    if (
        len(names) > 1
        and _all_alike(parts, list, len)
        and not any(isinstance(cell, dict) for cell in parts[0])
    ):
        return numbered((dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)), "record")
    if len(names) > 1 and _all_alike(parts, dict, list):
        # A DataFrame's index is kept where it is more than a count of the rows.
        has_ids = not all(map(str.isdigit, parts[0]))
        return [
            (
                f"record {row}",
                ({"id": row} if has_ids else {}) | {name: document[name][row] for name in document},
            )
            for row in parts[0]
        ]
    if not names and parts and all(isinstance(part, dict) and _is_record(source, part) for part in parts):
        return [(f"record {name}", {"id": name, **record}) for name, record in document.items()]
    lists = dict(_record_lists(source, document))
    if len(lists) > 1:
        source.refuse(f"has several lists of records: {listing(lists)}. Save each as a file of its own.")
    if not lists:
        return [(place, document)]
    ((name, records),) = lists.items()
    # What stands beside the list, such as the model's name, holds for every record.
    common = {key: part for key, part in document.items() if isinstance(part, str | int | float)}
    beside = [key for key, part in document.items() if part and key not in (*common, name.partition(".")[0])]
    left_out = f"; {listing(beside)} beside them was left out" if beside else ""
    source.notes.append(f'The records are those under "{name}"{left_out}.')
    return numbered((_with(common, record) for record in records), "record")


def _with(common: dict[str, Any], record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    return record | {key: common[key] for key in common if key not in record}


def _record_lists(
    source: Source, document: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, list[Any]]]:
    for name, part in document.items():
        if isinstance(part, dict):
            yield from _record_lists(source, part, f"{prefix}{name}.")
        elif (
            isinstance(part, list)
            and part
            and _is_record(source, part[0])
            and name_key(name) not in source.known_names
        ):
            yield prefix + name, part


def _is_record(source: Source, value: Any) -> bool:
    keys = set(map(name_key, value)) if isinstance(value, dict) else set()
    return "messages" in keys or len(keys & source.known_names) > 1


def _all_alike(parts: list[Any], kind: type, measure: Any) -> bool:
    return all(isinstance(part, kind) and measure(part) == measure(parts[0]) for part in parts)


def _flattened(source: Source, records: Iterable[Located]) -> Iterator[Located]:
    """An object in a record becomes columns such as "metadata.category", unless it is a field or a grade."""
    for place, record in records:
        if isinstance(record, ValueError):
            source.reject(place, str(record))
        else:
            yield place, dict(_columns(source, record)) if isinstance(record, dict) else record


def _columns(source: Source, record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and value and not _is_whole(source.known_names, prefix + name):
            yield from _columns(source, value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


@lru_cache(maxsize=4096)
def _is_whole(known_names: frozenset[str], name: str) -> bool:
    """Whether an object is wanted as it is, and none of its keys by name."""
    key = name_key(name)
    return key in known_names and not any(known.startswith(f"{key}.") for known in known_names)
