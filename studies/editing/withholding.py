"""Each table as a shared copy has it. Only what the catalogue declares is copied, and as it declares it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from graders.scale import Labels, label_text, scale_to_dict
from studies.annotation.ledger import AHEAD_OF_ORDER
from studies.editing.free_text import Codes
from studies.editing.names import Renaming, each, in_json
from studies.selection.derived import question_scales
from studies.selection.gate_trials import GATE_CAVEAT
from studies.selection.ratings import stored_caveats
from studies.store import Store, audits, queues, samples, sharing
from studies.store.catalogue import DOCUMENT_KEYS, TABLES
from studies.store.raters import WITHHELD, all_raters
from studies.store.rewriting import Rewrite

Rule = Callable[[Rewrite], None]


@dataclass(frozen=True)
class Withholding:
    """`codes` has every column of the traces that is copied, and `texts` those of their text that are."""

    store: Store
    codes: Mapping[str, Codes]
    texts: frozenset[str]
    pseudonyms: Renaming
    _others: Codes = field(default_factory=lambda: Codes("name"))
    _caveats: dict[str, str] = field(default_factory=dict)

    def queries(self) -> dict[str, str]:
        return {table: self._query(table) for table, declared in TABLES.items() if not declared.private}

    def _query(self, table: str) -> str:
        declared = TABLES[table]
        rewrite = self.pseudonyms.of_names(
            self.store, table, "current_traces" if table == "traces" else table
        )
        probes = [column for column, thing in declared.names.items() if thing == "probe"]
        own = self._own_rules(table)
        for column in probes:
            rewrite.translate(column, self.codes["probe_id"])
        for column in declared.short.split():
            if column not in own:
                rewrite.translate(column, self.codes[column] if table == "traces" else self._others)
        for column in declared.documents.split():
            if column not in own:
                rewrite.translate(column, in_json(self._document))
        for column in declared.text.split():
            if column not in own and not (table == "traces" and column in self.texts):
                rewrite.set(column, sharing.blank(self.store, table, column))
        for rule in own.values():
            rule(rewrite)
        return rewrite.query(declared.columns)

    def _own_rules(self, table: str) -> dict[str, Rule]:
        """The columns that an analysis needs something of, though they may hold text."""

        def translated(
            column: str, function: Callable[..., str], beside: str | None = None
        ) -> dict[str, Rule]:
            return {column: lambda rewrite: rewrite.translate(column, function, beside)}

        caveat = translated("caveat", self._caveat)
        if "answers" in TABLES[table].text.split():
            answers: dict[str, Rule] = {
                "answers": partial(sharing.keep_closed_answers, options=self._options()),
                **caveat,
            }
            return {**answers, "input_hash": sharing.settle_hashes} if table == "grades" else answers
        without_text = partial(sharing.stand_in_for_text, kept=self.texts)
        rules: dict[str, dict[str, Rule]] = {
            "traces": {**caveat, **translated("extra", in_json(self._extra)), "": without_text},
            "raters": translated("identity", self._identity, "name"),
            "grade_designs": translated("filter", self._filter_in_words),
            "samples": translated("size", self._stated_sizes, "name"),
            "sample_frames": translated("stratum", self._stratum, "sample"),
            "sample_strata": translated("stratum", self._stratum, "sample"),
            "audit_frames": translated("stratum", self._audited_stratum, "audit"),
            "queues": {**caveat, "definitions": sharing.drop_definitions},
        }
        return rules.get(table, {})

    def _coded(self, column: str, value: Any) -> Any:
        """A column that is not copied has no value to show."""
        text = label_text(value)
        code = self.codes[column](text) if column in self.codes else "(left out)"
        return value if value is None or code == text else code

    def _extra(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._coded(name, value) for name, value in values.items() if name in self.codes}

    def _document(self, document: Mapping[str, Any]) -> dict[str, Any]:
        kept = {
            key: given for key, given in self.pseudonyms.document(document).items() if key in DOCUMENT_KEYS
        }
        for key, given in kept.items():
            if DOCUMENT_KEYS[key] == "short":
                kept[key] = each(self._others, given)
            elif DOCUMENT_KEYS[key] == "filter" and given:
                kept[key] = {name: self._wanted(name, values) for name, values in given.items()}
        return kept

    def _wanted(self, written: str, given: Any) -> Any:
        """A filter's value or values for a column. An audit keeps them as they were typed, numbers too."""
        coded = partial(self._coded, written if written in self.codes else written.lower())
        return list(map(coded, given)) if isinstance(given, list) else coded(given)

    def _identity(self, text: str, name: str) -> str:
        rater = all_raters(self.store)[name]
        kept = self._document(rater.identity)
        if scales := question_scales(self.store, rater):
            kept["question_scales"] = {key: scale_to_dict(scale) for key, scale in scales.items()}
        return text if kept == rater.identity else json.dumps(kept | {WITHHELD: rater.fingerprint})

    def _options(self) -> dict[str, list[str]]:
        """For each judge, the words that its closed questions can be answered with."""
        return {
            name: [
                label
                for scale in question_scales(self.store, rater).values()
                if isinstance(scale, Labels)
                for label in scale.labels
            ]
            for name, rater in all_raters(self.store).items()
        }

    def _caveat(self, text: str) -> str:
        """The toolkit's own sentences stay. Of any other, whether it voids a result."""
        of_queues = [each.caveat for each in queues.all_queues(self.store).values()]
        if text in (GATE_CAVEAT, AHEAD_OF_ORDER) or (
            text in of_queues and text.startswith("Not representative")
        ):
            return text
        (caveat,) = stored_caveats(pd.Series([text]))
        lead = (
            "Not representative, for a reason in caveat" if getattr(caveat, "voids", None) else "See caveat"
        )
        return self._caveats.setdefault(text, f"{lead} {len(self._caveats) + 1}, which this copy leaves out.")

    def _filter_in_words(self, words: str) -> str:
        parts = [part.partition(" = ") for part in re.split(r", (?=[^,=]+ = )", words)]
        return ", ".join(
            f"{name} = {' or '.join(self._coded(name, value) for value in values.split(' or '))}"
            if name in self.codes and not self.codes[name]
            else "a column has certain values"
            for name, _, values in parts
        )

    def _by(self, name: str) -> list[str]:
        return list(audits.all_designs(self.store)[name].get("by") or ())

    def _stratum(self, stratum: str, sample: str) -> str:
        return in_json(lambda values: list(map(self._coded, self._by(sample), values)))(stratum)

    def _stated_sizes(self, size: str, sample: str) -> str:
        if not isinstance(sizes := json.loads(size), dict):
            return size
        strata = samples.read_strata(self.store, sample)["stratum"]
        names = {
            samples.stratum_name(each): samples.stratum_name(self._stratum(each, sample)) for each in strata
        }
        return json.dumps({names[name]: number for name, number in sizes.items() if name in names})

    def _audited_stratum(self, stratum: str, audit: str) -> str:
        by = audits.get_audit(self.store, audit).design.get("by") or ()
        verdict, *values = audits.stratum_parts(stratum, by)
        return samples.BETWEEN.join([verdict, *map(self._coded, by, values)])
