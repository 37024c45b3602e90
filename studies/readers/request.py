"""What the user asked of an import, and the work on one table that follows from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from graders.errors import InputError
from graders.scale import Scale, Success
from studies.columns import one_or_several
from studies.readers.formats import Data, read_tables
from studies.readers.layout import Columns, Layout
from studies.readers.report import FileReport
from studies.readers.table import Table

Key = str | Sequence[str] | None
Said = TypeVar("Said")


@dataclass(frozen=True)
class Request:
    columns: Columns
    raters: Mapping[str, Scale | None] = field(default_factory=dict)
    target_model: str | None = None
    run: str | None = None
    key: Key = None
    revise: bool = False
    success: Mapping[str, Success] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping) or not all(
            isinstance(each, Sequence | None) for each in self.columns.values()
        ):
            raise InputError(
                'columns= maps our names to the names of columns, as in {"response": "reply_text"}.'
            )

    @property
    def key_columns(self) -> list[str]:
        return [] if self.key is None else one_or_several(self.key)

    def with_panels(self, panels: Mapping[str, Sequence[str]]) -> Self:
        """Every rater of a panel, with the scale and success that the user gave it or its panel."""

        def spread(said: Mapping[str, Said]) -> dict[str, Said]:
            shared = {rater: said[name] for name in said for rater in panels.get(name, ())}
            return shared | {name: said[name] for name in said if name not in panels or name in shared}

        every = dict.fromkeys(rater for raters in panels.values() for rater in raters)
        renamed = {title for name, title in self.columns.items() if name != title and isinstance(title, str)}
        raters = {name: None for name in every if name not in renamed} | spread(self.raters)
        return replace(self, raters=raters, success=spread(self.success))

    def tables(self, source: Data, **options: Any) -> Iterator[Table]:
        """Read the files. Every column that the user has named helps to find their headers."""
        given = [*self.columns.values(), list(self.raters), self.key]
        names = [name for each in given for name in one_or_several(each or ())]
        return read_tables(source, names, key=self.key_columns, **options)


@dataclass(frozen=True)
class Job:
    request: Request
    table: Table
    layout: Layout
    report: FileReport

    @property
    def scales(self) -> dict[str, Scale | None]:
        """The scale that the user declared for each rater, else the one that its harness has."""
        own = {name: scale for name, scale in self.request.raters.items() if scale}
        return {**dict.fromkeys(self.request.raters), **(self.table.raters or {}), **own}
