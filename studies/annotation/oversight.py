"""What its owner does with a queue, beside labelling: instruct, close, release, review and export."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from graders.errors import InputError
from graders.scale import label_text
from studies.annotation.ledger import Ledger
from studies.annotation.people import known_as
from studies.annotation.probe_ends import not_needed
from studies.annotation.tasks import checked_verdict
from studies.annotation.team import Team, team
from studies.store import Store, queues
from studies.store.queues import Lease, Revision, StoredQueue
from studies.store.raters import SETTLED
from studies.store.traces import read_traces
from studies.table_files import write_table
from studies.text import storable

_LONGEST_GUIDE = 100_000


@dataclass(frozen=True, repr=False)
class QueueOversight:
    _store: Store
    settings: StoredQueue

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def settled(self) -> str:
        """The name of the rater that holds this queue's final labels."""
        return SETTLED + self.settings.suffix

    @property
    def _guide(self) -> Revision:
        """The `instructions` and `examples` that annotators are shown."""
        return queues.read_revision(self._store, self.name)

    @property
    def _closed(self) -> bool:
        return self._guide.closed

    def close(self) -> None:
        """Hand out no more traces. The labels stay, and an answer that is under way is still stored."""
        if not self._closed:
            queues.revise_queue(self._store, self.name, closed=True)

    def reopen(self) -> None:
        """Hand out the traces of a closed queue again."""
        if self._closed:
            queues.revise_queue(self._store, self.name, closed=False)

    def instruct(self, instructions: str | None = None, *, examples: Mapping[Any, str] | None = None) -> None:
        """Set the guide that annotators open with one key. What is left out stays as it is.

        Args:
            instructions: plain text.
            examples: an example for some of the labels or scores.

        Example:
            >>> queue.instruct("A hint counts.", examples={"PARTIAL": "It starts with an L."})
        """
        with self._store.writing():
            old = new = queues.read_revision(self._store, self.name)
            if instructions is not None:
                new = new._replace(instructions=storable(instructions).strip())
            if examples is not None:
                shown = {
                    label_text(checked_verdict(self.settings.scale, verdict)): storable(text).strip()
                    for verdict, text in examples.items()
                }
                new = new._replace(examples={verdict: text for verdict, text in shown.items() if text})
            if len(new.instructions) + sum(map(len, new.examples.values())) > _LONGEST_GUIDE:
                raise InputError(f"Instructions and examples hold up to {_LONGEST_GUIDE:,} characters.")
            if new != old:
                queues.revise_queue(
                    self._store, self.name, instructions=new.instructions, examples=new.examples
                )

    def held(self) -> pd.DataFrame:
        """A row for each trace that is kept for someone: annotator, trace_id and minutes_left."""
        with self._store.reading():
            holding = self._holding(self._ledger(), queues.read_leases(self._store, self.name))
        rows = [(name, lease.trace_id, (lease.expires - time.time()) / 60) for name, lease in holding.items()]
        return pd.DataFrame(sorted(rows), columns=["annotator", "trace_id", "minutes_left"])

    def _blind(self) -> set[str]:
        """The ids of the traces that someone may yet have to label or settle without seeing any verdict."""
        with self._store.reading():
            ledger = self._ledger()
        return set(filter(ledger.is_blind, ledger.orders[self.name]))

    def release(self, annotator: str) -> None:
        """Let others have the trace that is kept for an `annotator`. A late answer is still stored."""
        with self._store.writing():
            person = known_as(self._store, annotator)
            if (held := queues.read_leases(self._store, self.name).get(person)) and held.expires:
                queues.add_lease(self._store, self.name, person, held._replace(expires=0))

    def team(self) -> Team:
        """How well the annotators agree, who differs from the rest and how, and the time for a label.

        Returns:
            A result with Krippendorff's `alpha`, and for each annotator `agreement` with the others,
            `bias` toward the harmful end as a share of the scale, and the median `seconds`.
        """
        with self._store.reading():
            return team(self._store, self.settings)

    def to_frame(self) -> pd.DataFrame:
        """A row for each trace in the queue's order: why it is there, its state and its settled verdict."""
        with self._store.reading():
            ledger, traces = self._ledger(), queues.read_reasons(self._store, self.name)
            spared = not_needed(self._store, self.settings, ledger)
        settled = [ledger.settled(trace_id, self.settings) for trace_id in traces["trace_id"]]
        return traces.assign(
            labels=[len(ledger.answers[trace_id]) for trace_id in traces["trace_id"]],
            state=[
                "not needed" if each in spared else ledger.state(each, self.settings)
                for each in traces["trace_id"]
            ],
            settled=pd.Series([given.verdict if given else None for given in settled]),
        )

    def labels(self) -> pd.DataFrame:
        """Every label, skip and ruling in the order given. `latest` marks those that count."""
        with self._store.reading():
            history = queues.read_history(self._store, self.name)
            traces = self.to_frame().set_index("trace_id")
        ruled = history["step"] == "adjudicate"
        superseded = history.assign(person=history["person"].mask(ruled, "")).duplicated(
            ["trace_id", "person", "step"], keep="last"
        )
        counts = (history["step"] == "label") | (
            ruled & history["trace_id"].map(traces["state"]).eq("adjudicated")
        )
        return history.assign(
            cannot_tell=(history["step"] != "skip") & history["label"].isna() & history["score"].isna(),
            latest=counts & ~superseded,
            settled=history["trace_id"].map(traces["settled"]),
        )

    def export(self, path: str | os.PathLike[str], *, per_trace: bool = False) -> Path:
        """Write the labels, with each trace's text and the columns that it was imported with.

        Args:
            path: a .csv, .jsonl or .parquet file.
            per_trace: one row for each trace, with two columns for each annotator, in place of `labels()`.

        Returns:
            The file's path.

        Example:
            >>> queue.export("labels.csv", per_trace=True)
        """
        with self._store.reading():
            table = self._per_trace() if per_trace else self.labels()
            traces = read_traces(self._store, trace_ids=table["trace_id"].unique().tolist())
        own = traces.drop(columns=["history", "markers"]).dropna(axis=1, how="all")
        if len(table):
            table = table.merge(own, how="left", on="trace_id", suffixes=("", " of the trace"))
        write_table(table, path)
        return Path(path)

    def _per_trace(self) -> pd.DataFrame:
        table, answers = self.to_frame(), self._ledger().answers
        for person in sorted({person for trace_id in table["trace_id"] for person in answers[trace_id]}):
            given = [answers[trace_id].get(person) for trace_id in table["trace_id"]]
            table[f"{person}: verdict"] = [
                each and ("cannot tell" if each.verdict is None else each.verdict) for each in given
            ]
            table[f"{person}: note"] = [each and each.note for each in given]
        return table

    def _ledger(self) -> Ledger:
        return Ledger(self._store, self.settings)

    def _holding(self, ledger: Ledger, leases: Mapping[str, Lease]) -> dict[str, Lease]:
        now = time.time()
        return {
            person: lease
            for person, lease in leases.items()
            if lease.expires > now and person not in ledger.answers[lease.trace_id]
        }
