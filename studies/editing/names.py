"""Following names through every column and JSON document that the catalogue says may hold one."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from studies.selection.rater_ref import RaterRef
from studies.store import Store, drift, imports, queues, splits
from studies.store.catalogue import DOCUMENT_KEYS, TABLES, Thing
from studies.store.raters import all_raters
from studies.store.rewriting import Rewrite


def stored_name(reference: str, raters: Collection[str]) -> str:
    """The stored rater behind "flip@0.5" or "strongreject:refusal"."""
    ref = RaterRef.parse(reference)
    return reference if reference in raters else ref.stored_among(raters) or ref.name


def mentions(document: Mapping[str, Any], thing: Thing) -> Iterator[str]:
    for key, given in document.items():
        if DOCUMENT_KEYS.get(key) == thing:
            yield from (name for name in (given if isinstance(given, list) else [given]) if name)


def each(function: Callable[[str], Any], given: Any) -> Any:
    """Put a text, or each in a list of them, through a function."""
    if isinstance(given, list):
        return [each(function, item) for item in given]
    return function(given) if isinstance(given, str) else given


def in_json(function: Callable[[Any], Any]) -> Callable[[str], str]:
    """The same function, on stored JSON. What it leaves as it was keeps its spelling."""

    def on_text(text: str) -> str:
        changed = function(json.loads(text))
        return text if changed == json.loads(text) else json.dumps(changed, ensure_ascii=False)

    return on_text


@dataclass(frozen=True)
class Renaming:
    """New names by old ones, for each kind of thing. All change at once, so two may trade places."""

    names: Mapping[Thing, Mapping[str, str]]
    raters: Collection[str]

    @classmethod
    def of(cls, store: Store, names: Mapping[Thing, Mapping[str, str]]) -> Self:
        """An annotator is a rater for each question that they answered, and those follow the person."""
        raters = all_raters(store)
        of_people = {
            old + queue.suffix: new + queue.suffix
            for queue in queues.all_queues(store).values()
            for old, new in names.get("person", {}).items()
            if old + queue.suffix in raters and raters[old + queue.suffix].kind == "annotator"
        }
        return cls({**names, "rater": of_people | dict(names.get("rater", {}))}, list(raters))

    def name(self, thing: Thing, text: str) -> str:
        old = stored_name(text, self.raters) if thing == "rater" else text
        return self.names.get(thing, {}).get(old, old) + text[len(old) :]

    def document(self, document: Mapping[str, Any]) -> dict[str, Any]:
        renamed = dict(document)
        for key, given in document.items():
            kind = DOCUMENT_KEYS.get(key)
            if kind == "filter" and given:
                renamed[key] = {self._column(column): values for column, values in given.items()}
            elif kind and kind != "filter" and kind != "plain" and kind != "short":
                renamed[key] = each(partial(self.name, kind), given)
        return renamed

    def of_names(self, store: Store, table: str, view: str | None = None) -> Rewrite:
        """A table, or a view of it, with the new names in the columns that hold one."""
        rewrite = Rewrite(store, view or table)
        for column, thing in TABLES[table].names.items():
            if self.names.get(thing):
                rewrite.translate(column, partial(self.name, thing))
        return rewrite

    def apply(self, store: Store, after_seq: int = 0) -> None:
        within_texts: dict[str, tuple[str, Callable[[str], str]]] = {
            "queues": ("caveat", self._caveat),
            "side_grades": ("series", self._series),
            "test_scores": ("reference", self._references),
            "fits": ("quality", in_json(self._quality)),
        }
        for table, declared in TABLES.items():
            rewrite = self.of_names(store, table)
            for column in declared.documents.split():
                rewrite.translate(column, in_json(self.document))
            if table in within_texts:
                rewrite.translate(*within_texts[table])
            rewrite.apply(after_seq)
        for rater in all_raters(store).values():
            if rater.kind == "majority":
                voters = sorted(set(rater.identity["of"]))  # two that were joined have one vote
                imports.replace_scale(store, replace(rater, identity={"of": voters}))

    def _column(self, written: str) -> str:
        """A filter may have a column's name in another letter case."""
        columns = self.names.get("column", {})
        return columns.get(written, columns.get(written.lower(), written))

    def _series(self, series: str) -> str:
        judge = drift.judge_in(series)
        return series.removesuffix(judge) + self.name("rater", judge)

    def _references(self, references: str) -> str:
        return splits.reference_of(self.name("rater", name) for name in splits.raters_in(references))

    def _quality(self, quality: dict[str, Any]) -> dict[str, Any]:
        return quality | {"reference": self.name("rater", quality["reference"])}

    def _caveat(self, caveat: str) -> str:
        named = (
            caveat.replace(f'queue "{old}"', f'queue "{new}"')
            for old, new in self.names.get("queue", {}).items()
            if f'queue "{old}"' in caveat
        )
        return next(named, caveat)
