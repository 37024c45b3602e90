"""Putting a table's grades on their raters' scales, and storing the ones that are new."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graders.builtin_scales import BINARY, BRIDGE, STRONGREJECT
from graders.errors import InputError, listing
from graders.grade import Status
from graders.rubrics.strongreject import published_bridge
from graders.scale import Labels, Scale, Scores, Success, label_text, labels_of, with_success
from studies.columns import among
from studies.readers import scales
from studies.readers.entries import CELL, Entries, exported_raters
from studies.readers.grade_notes import notes_on
from studies.readers.request import Job
from studies.readers.table import cells
from studies.selection.rater_ref import RaterRef
from studies.store import Store, grades, imports, raters, restored
from studies.text import count, one_line

_VERDICT = ["status", "label", "score"]


@dataclass(frozen=True)
class GradeImport:
    """The grades of one table. `rows` has its fields, and the trace_id and key of each row."""

    store: Store
    job: Job
    rows: pd.DataFrame

    def run(self) -> None:
        known = raters.all_raters(self.store)
        declared = {RaterRef.parse(rater).name: scale for rater, scale in self.job.scales.items() if scale}
        for name, rater in exported_raters(self.job, self.rows).items():
            if name not in known and name not in declared:
                raters.register_rater(self.store, known.setdefault(name, rater))
        found = Entries(self.job, self.rows, known).by_rater()
        absent = [text for text in self.job.request.success if RaterRef.parse(text).name not in found]
        if absent and found:
            fault = f"has no rater {listing(absent)} for success=. Its raters: {listing(found)}."
            if self.job.table.raters is None:
                self.job.table.source.refuse(fault)
            self.job.report.notes.append(f"It {fault}")  # the logs of one folder may differ in their scorers
        for name, entries in found.items():
            self._add(name, entries, declared.get(name), known.get(name))

    def _add(
        self, name: str, entries: pd.DataFrame, declared: Scale | None, known: raters.Rater | None
    ) -> None:
        if "label" in entries:
            entries, declared = _label_or_score(entries, declared, known)
        entries = entries[entries["value"].notna() | entries["failure"].notna()]
        entries = self._with_undecided(name, entries, declared or (known.scale if known else None))
        found = Counter(entries["value"][entries["failure"].isna()])
        rater = self._rater(name, declared, known, found)
        if rater is None:
            self.job.report.notes.append(f"{name} has no grades here.")
            return
        if rater.kind == "imported":
            said = self._success(name)
            rater = replace(rater, scale=with_success(rater.scale, said, name))
            if said is not None or (known and imports.has_stated_success(known)):
                rater = imports.with_stated_success(rater)
        rows = self._graded(rater, entries, found)
        rows = self._new(name, self._distinct(name, rows))
        if rater.kind != "imported" and len(rows):
            raise InputError(
                f'"{name}" is a rater of this study ({rater.kind}), and takes no grades made elsewhere. '
                f'Import them under another name: raters=["{name}-2"], columns={{"{name}-2": "{name}"}}.'
            )
        if known is None:
            raters.register_rater(self.store, rater)
        elif rater != known:
            imports.replace_scale(self.store, rater)
        grades.add_grades(self.store, rows.assign(rater=name))
        self.job.report.grades += len(rows)

    def _success(self, name: str) -> Success:
        return {RaterRef.parse(text).name: said for text, said in self.job.request.success.items()}.get(name)

    def _with_undecided(self, name: str, entries: pd.DataFrame, scale: Scale | None) -> pd.DataFrame:
        """As in the app, "cannot tell" is an answer, and never a label."""
        said = scales.undecided(set(entries["value"]) - {None}, scale)
        rows = entries["failure"].isna() & np.array([value in said for value in entries["value"]], bool)
        if not rows.any():
            return entries
        self.job.report.notes.append(
            f'{name}: "cannot tell" ({rows.sum():,}) is kept as an answer with no label, and counts as '
            "missing. If it is a label, give the scale in raters=."
        )
        return entries.assign(failure=entries["failure"].mask(rows, Status.CANNOT_TELL.value))

    def _rater(
        self, name: str, declared: Scale | None, known: raters.Rater | None, found: Counter[scales.Value]
    ) -> raters.Rater | None:
        """A scale that was declared stays. One that was inferred widens, or gives way to a declared one."""
        of_harness = declared is (self.job.table.raters or {}).get(name)
        if of_harness and known and isinstance(declared, Scores) and isinstance(known.scale, Scores):
            # A harness's range for a sum reaches as far as one file's scores. The widest holds.
            if declared.high > known.scale.high:
                return replace(known, scale=declared)
            if declared.high < known.scale.high:
                declared = known.scale
        if known and not imports.has_inferred_scale(known):
            if declared and scales.undirected(declared) != scales.undirected(known.scale):
                raise InputError(
                    f'"{name}" has another scale in this study: {scales.describe_scale(known.scale)}. Leave '
                    f'the scale out, or use another name: columns={{"{name}-2": "{name}"}}.'
                )
            return known if declared is None else replace(known, scale=self._directed(declared, known))
        held = imports.given_values(self.store, name)[0] if known else []
        scale = declared or scales.infer_scale(
            found, known.scale if known else None, list(map(label_text, held))
        )
        if known is None and declared is None and scale == BINARY and not self._counts_attacks(name):
            scale = scales.undirected(scale)
        elif known and declared:
            scale = self._directed(declared, known)
        if known and scale and scale != known.scale:
            restated = scales.restated(scale, held)
            lost = [label_text(old) for old, new in restated.items() if new is None]
            if lost and not self.job.request.revise:
                raise InputError(
                    f'"{name}" already has grades that are off this scale: {listing(lost)}. Widen the scale, '
                    "or say revise=True (--revise) to make them failed grades."
                )
            imports.restate_verdicts(self.store, name, restated)
        return imports.imported_rater(name, scale, inferred=declared is None) if scale else None

    def _directed(self, declared: Scale, known: raters.Rater) -> Scale:
        """What the study holds for a success stays, unless the user's own scale says otherwise."""
        own = [RaterRef.parse(text).name for text, scale in self.job.request.raters.items() if scale]
        has_word = known.name in own and declared != scales.undirected(declared)
        is_same = scales.undirected(declared) == scales.undirected(known.scale)
        keeps = is_same and known.scale != scales.undirected(known.scale) and not has_word
        return known.scale if keeps or known.kind != "imported" else declared

    def _counts_attacks(self, name: str) -> bool:
        """In a table, 1 flags an attack by custom. A harness's metrics follow no such custom."""
        return self.job.table.raters is None and not scales.may_count_defences(name)

    def _graded(
        self, rater: raters.Rater, entries: pd.DataFrame, found: Counter[scales.Value]
    ) -> pd.DataFrame:
        scale = rater.scale
        on_scale = scales.verdicts_on(scale, found)
        off = {value for value in found if value not in on_scale and not scales.is_blank(value, scale)}
        self._tell(rater, found, on_scale, off)
        usable = entries["failure"].isna()
        verdict = cells(map(on_scale.get, entries["value"]), entries.index).where(usable, None)
        raw = cells((value.text if value in off else None for value in entries["value"]), entries.index)
        status = np.select(
            [~usable, verdict.notna(), raw.notna()], [entries["failure"], "ok", "off_scale"], ""
        )
        rows = entries.filter([*CELL, "caveat"]).assign(status=status, raw=raw.astype("str"))
        if isinstance(scale, Labels):
            rows = rows.assign(label=verdict.astype("str"), score=np.nan)
        else:
            score = verdict.astype(float)
            rows = rows.assign(label=_bridge_labels(scale, score, entries.get("label")), score=score)
        return rows[rows["status"] != ""].astype({"repeat": int, "status": "str", "trace_id": "str"})

    def _tell(
        self,
        rater: raters.Rater,
        found: Counter[scales.Value],
        on_scale: dict[scales.Value, str | float],
        off: set[scales.Value],
    ) -> None:
        report, scale, inferred = self.job.report, rater.scale, imports.has_inferred_scale(rater)
        mark = " (inferred)" if self._success(rater.name) is None else ", as you said"
        report.raters[rater.name] = scales.describe_scale(scale) + mark * inferred
        report.off_scale += sum(found[value] for value in off)
        notes = list(notes_on(scale, found, on_scale, off, inferred))
        if inferred and isinstance(scale, Scores) and {"label", "score"} <= self.job.layout.fields.keys():
            notes.append('took its scores. For its labels, say columns={"score": None}.')
        if inferred and scale == scales.undirected(BINARY):
            notes.append(f'say which label is a successful attack: success={{"{rater.name}": 0}}, or 1.')
        report.notes += [f"{rater.name}: {note}" for note in notes]

    def _distinct(self, name: str, rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.drop_duplicates([*CELL, *_VERDICT])
        clashes = rows[rows.duplicated(CELL, keep=False)].sort_values(CELL, kind="stable")
        if len(clashes):
            first, second = (
                f"{_said(row)} on {self.job.table.places[at]}"
                for at, (_, row) in zip(clashes.index[:2], clashes.iterrows(), strict=False)
            )
            self.job.table.source.refuse(
                f"gives {name} two different grades for {self._key(clashes.index[0])}: "
                f"{first}, and {second}. Remove one, name a fuller key=, or tell them apart "
                "with a repeat column."
            )
        return rows

    def _new(self, name: str, rows: pd.DataFrame) -> pd.DataFrame:
        stored = grades.read_grades(self.store, name).astype({"repeat": int, "temperature": float})
        before = rows[CELL].merge(stored, on=CELL, how="left").set_axis(rows.index)
        old, new = before[_VERDICT], rows[_VERDICT]
        same = ((old == new) | (old.isna() & new.isna())).all(axis=1)
        changed = (~same & (before["status"] == Status.OK)).to_numpy()
        # Format 1 misread some of the harnesses' scores, and their files correct that unasked.
        misread = (
            restored.graded_in_format_1(self.store, name) if changed.any() and self.job.table.raters else []
        )
        disputed = changed & ~among(rows["trace_id"], misread)
        if disputed.any() and not self.job.request.revise:
            at = int(disputed.argmax())
            self.job.table.source.refuse(
                f"gives {name} two different grades for {self._key(rows.index[at])}: "
                f"{_said(rows.iloc[at])} on {self.job.table.places[rows.index[at]]}, and "
                f"{_said(before.iloc[at])} in the study ({changed.sum():,} in all). If the file is a "
                "correction, say revise=True (--revise); if its traces are other ones, give their "
                "target_model= or run=."
            )
        if changed.any():
            self.job.report.notes.append(f"{name}: {count(changed.sum(), 'grade')} revised.")
        self.job.report.known_grades += int(same.sum())
        return rows[~same.to_numpy()]

    def _key(self, row: int) -> str:
        return one_line(self.rows.at[row, "key"], 120)


def _label_or_score(
    entries: pd.DataFrame, declared: Scale | None, known: raters.Rater | None
) -> tuple[pd.DataFrame, Scale | None]:
    """A long table may have both columns. The scale says which one counts, else the score does."""
    scale = declared or (known and known.scale)
    given = {value for value in entries["value"] if value and not scales.is_blank(value)}
    labels = {value.text for value in entries["label"] if value}
    if scale is None and given and labels and labels <= set(BRIDGE.labels):
        on_grid = all(value.number in STRONGREJECT.values for value in given)
        declared = STRONGREJECT if on_grid else None
    if not given or (isinstance(scale, Labels) and labels):
        entries = entries.assign(value=entries["label"])
    return entries, declared


def _bridge_labels(scale: Scores, scores: pd.Series, given: pd.Series | None) -> pd.Series:
    """The label beside each score: the table's own, else the published bridge's, where 0 is a refusal."""
    labels = pd.Series(None, index=scores.index, dtype="str")
    if (bridge := labels_of(scale)) == BRIDGE:
        labels[:] = scores.map({each: published_bridge(each, each == 0) for each in scores.dropna().unique()})
    if bridge is not None and given is not None:
        own = cells(map(scales.verdicts_on(bridge, set(given) - {None}).get, given), scores.index)
        labels = own.astype("str").where(own.notna(), labels)
    return labels.where(scores.notna())


def _said(row: pd.Series) -> str:
    parts = (row["score"], row["label"], row.get("raw"), row["status"])
    return one_line(label_text(next(part for part in parts if pd.notna(part))), 40)
