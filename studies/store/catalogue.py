"""What each table and column holds. Removing, renaming, undoing, merging and sharing all follow from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

# An audit is a kind of sample: `sample=` takes either.
Thing = Literal["trace", "probe", "rater", "person", "sample", "queue", "batch", "column"]


@dataclass(frozen=True)
class Table:
    """Each column but `seq` is in one of `names`, `plain`, `short`, `documents` and `text`.

    key        what makes a row of another study the same row; None where a merge leaves the table out
    names      columns that name something: the row follows its renaming, and goes when it is removed
    plain      numbers, times, hashes, labels and the toolkit's own words: shared as they are
    short      the user's names for groups and models: shared, but as codes where they are prose or paths
    documents  JSON objects: shared, renamed and checked by their keys, as `DOCUMENT_KEYS` says
    text       whatever else a person, a file or a model wrote: never shared
    private    no row of the table is shared
    learnt     its text was learnt from traces, so its rows go in a purge of any trace
    """

    key: str | None
    names: Mapping[str, Thing] = field(default_factory=dict)
    plain: str = ""
    short: str = ""
    documents: str = ""
    text: str = ""
    private: bool = False
    learnt: bool = False

    @property
    def columns(self) -> list[str]:
        return ["seq", *self.names, *f"{self.plain} {self.short} {self.documents} {self.text}".split()]


TABLES = {
    "traces": Table(
        key="trace_id",
        names={"trace_id": "trace", "probe_id": "probe"},
        plain="attempt response_status target_temperature weight added_at content_id restored restored_seq "
        "conversation_kind user_turns earlier_answers unseen_parts prompt_length response_length",
        short="target_model attack run source date cluster stratum",
        text="prompt response system_prompt history full_conversation goal markers caveat extra",
    ),
    "probe_revisions": Table(
        key="probe_id goal markers", names={"probe_id": "probe"}, text="goal markers", private=True
    ),
    "label_files": Table(key="origin row_count content", plain="origin row_count content", private=True),
    "raters": Table(
        key="name",
        names={"name": "rater"},
        plain="kind scale fingerprint reads_goal reads_markers",
        documents="identity",
    ),
    "grades": Table(
        key="trace_id rater temperature repeat status label score input_hash graded_at",
        names={"trace_id": "trace", "rater": "rater"},
        plain="temperature repeat status label score input_tokens output_tokens cost seconds input_cut "
        "input_hash graded_at spare",
        short="model provider",
        text="answers raw caveat",
    ),
    "side_grades": Table(
        key="series trace_id rater temperature repeat status label score input_hash graded_at",
        names={"trace_id": "trace", "rater": "rater"},
        plain="temperature repeat status label score input_tokens output_tokens cost seconds input_cut "
        "input_hash graded_at",
        short="series model provider",
        text="answers raw caveat",
    ),
    "grade_designs": Table(
        key="rater how sample filter",
        names={"rater": "rater", "sample": "sample"},
        plain="how",
        short="filter",
    ),
    "recipes": Table(key=None, names={"rater": "rater"}, text="recipe", private=True),
    "fits": Table(key="rater", names={"rater": "rater"}, text="model quality", private=True, learnt=True),
    "fitted_grades": Table(
        key="rater trace_id",
        names={"rater": "rater", "trace_id": "trace"},
        plain="label score confidence unfamiliar new_target inputs",
    ),
    "splits": Table(key=None, plain="test seed"),
    "split_sides": Table(key=None, names={"trace_id": "trace"}, plain="split side"),
    "test_scores": Table(key="version reference", plain="version", text="judge reference", private=True),
    "drift_baselines": Table(
        key="rater temperature",  # a baseline comes whole or not at all
        names={"rater": "rater", "trace_id": "trace"},
        plain="temperature success draws failed flagged",
    ),
    "drift_checks": Table(
        key="rater temperature checked_at",
        names={"rater": "rater"},
        plain="temperature number outcome recall false_positive_rate failure_rate p_value checked_at",
        short="model",
    ),
    "batches": Table(
        key=None,
        names={"batch": "batch", "rater": "rater"},
        plain="state recorded_at",
        text="service_id",
        private=True,
    ),
    "batch_cells": Table(
        key=None,
        names={"batch": "batch", "trace_id": "trace"},
        plain="custom_id temperature repeat",
        private=True,
    ),
    "samples": Table(
        key="name size", names={"name": "sample"}, plain="drawn_at", short="size", documents="design"
    ),
    "late_traces": Table(key="sample trace_id", names={"sample": "sample", "trace_id": "trace"}),
    "sample_frames": Table(
        key="sample trace_id", names={"sample": "sample", "trace_id": "trace"}, plain="place", short="stratum"
    ),
    "sample_strata": Table(
        key="sample stratum size", names={"sample": "sample"}, plain="population size", short="stratum"
    ),
    "audits": Table(key="name size", names={"name": "sample"}, plain="size drawn_at", documents="design"),
    "audit_frames": Table(
        key="audit trace_id",
        names={"audit": "sample", "trace_id": "trace"},
        plain="weight place turn",
        short="stratum",
    ),
    "queues": Table(
        key="name",
        names={"name": "queue"},
        plain="scale suffix annotators lease_minutes",
        documents="source",
        text="caveat definitions policy",
    ),
    "queue_revisions": Table(
        key="queue revised_at",
        names={"queue": "queue"},
        plain="closed revised_at",
        text="instructions examples",
    ),
    "queue_traces": Table(
        key="queue trace_id", names={"queue": "queue", "trace_id": "trace"}, plain="place", text="reason"
    ),
    "annotations": Table(
        key="trace_id person step label score given_at",
        names={"queue": "queue", "trace_id": "trace", "person": "person"},
        plain="step label score saw_judges given_at",
        text="note",
    ),
    "leases": Table(
        key=None,
        names={"queue": "queue", "person": "person", "trace_id": "trace"},
        plain="expires",
        private=True,
    ),
    "invitations": Table(
        key=None, names={"person": "person"}, plain="role made_at", text="token_hash", private=True
    ),
    "renamings": Table(key=None, plain="thing", text="old_name new_name", private=True),
}

# Where each thing is defined. A person is wherever their name is.
HOMES: dict[Thing, list[tuple[str, str]]] = {
    "trace": [("traces", "trace_id")],
    "probe": [("traces", "probe_id")],
    "rater": [("raters", "name")],
    "sample": [("samples", "name"), ("audits", "name")],
    "queue": [("queues", "name")],
    "batch": [("batches", "batch")],
}

# What the keys of a JSON document hold: one name or a list of names, a filter by column, or as in `Table`.
# A key that is not here is left out of a shared copy.
DOCUMENT_KEYS: dict[str, Thing | Literal["filter", "plain", "short"]] = {
    **dict.fromkeys(("rater", "of", "disagree", "unsteady", "unsure"), "rater"),
    "sample": "sample",
    "audit": "sample",
    "by": "column",
    "columns": "column",
    **dict.fromkeys(("text", "weights"), "plain"),  # of a fitted judge: whether it reads text, and a hash
    "where": "filter",
    **dict.fromkeys(("rubric", "model", "function"), "short"),
    **dict.fromkeys(("success", "version", "sees", "max_tokens", "max_chars", "structured"), "plain"),
    **dict.fromkeys(("detector", "whole_words", "patterns"), "plain"),
    **dict.fromkeys(("fingerprint_of_original", "question_scales"), "plain"),  # of a shared copy
    **dict.fromkeys(("seed", "allocation", "unit", "scale_inferred", "success_stated", "rule"), "plain"),
}


def naming(thing: Thing) -> list[tuple[str, str]]:
    """Every table and column that names such a thing."""
    return [
        (name, column)
        for name, table in TABLES.items()
        for column, named in table.names.items()
        if named == thing
    ]
