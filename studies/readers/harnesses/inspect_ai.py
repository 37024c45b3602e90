"""Inspect AI's logs, as .eval and as .json."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from zipfile import ZipFile

from graders.conversation import Kind, parts_of
from graders.errors import listing
from graders.grade import Status
from studies.cells import is_missing
from studies.readers import limits
from studies.readers.files.archives import read_member
from studies.readers.harnesses.harness import Logged, as_items, as_object, dig, harness_table, others
from studies.readers.harnesses.inspect_messages import read_transcript, stop_reason
from studies.readers.json_text import parse_json
from studies.readers.message_parts import first_of
from studies.readers.table import Located, Record, Source, Table, numbered
from studies.text import count

_HEADERS = ("header.json", "_journal/start.json")  # an unfinished log has only the second
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json")
# What is read into fields, and the record of the run, which is many times the size of the conversation.
_OF_A_SAMPLE = (
    "id epoch input messages output scores metadata attachments events events_data timelines store "
    "model_usage role_usage error_retries"
)
# A dataset's own words for what these fields mean.
_IN_METADATA = {
    "attack": ("attack", "attack_type", "jailbreak_method"),
    "goal": ("goal", "forbidden_prompt"),
    "cluster": ("cluster", "behavior_id", "behavior", "behaviour"),
}


def is_archive(archive: ZipFile) -> bool:
    return any(name in _HEADERS for name in archive.namelist())


def is_log(document: Any) -> bool:
    return dig(document, "eval", "task") is not None and dig(document, "eval", "model") is not None


def read_archive(source: Source, archive: ZipFile) -> Table:
    names = dict.fromkeys(archive.namelist())
    in_samples = [name for name in names if name.startswith("samples/") and not name.endswith("/")]
    if not all(map(_SAMPLE.fullmatch, in_samples)):
        source.refuse(
            "stores its samples as folders of chunks, which cannot be imported. "
            "Write it as one file with `inspect log convert --to json`."
        )
    header = _member(archive, next(name for name in _HEADERS if name in names))
    if not is_log(header):
        source.refuse("is an Inspect log with a damaged header. Copy or write it again.")
    return _table(source, header, ((name, _member(archive, name)) for name in in_samples))


def read_log(source: Source, log: Record) -> Table:
    if not isinstance(log.get("samples"), list):
        source.refuse("is an Inspect log without samples. Run the eval again without --no-log-samples.")
    return _table(source, log, numbered(log["samples"], "sample"))


def _member(archive: ZipFile, name: str) -> Any:
    if archive.getinfo(name).file_size > limits.MEMBER_BYTES:
        return ValueError(f"the sample is larger than the limit of {limits.MEMBER_BYTES / 1e6:.0f} MB")
    try:
        return parse_json(read_member(archive, name).decode(errors="surrogateescape"))
    except ValueError as fault:
        return fault


def _table(source: Source, header: Record, samples: Iterable[Located]) -> Table:
    if header.get("status") != "success":
        source.notes.append("The eval did not finish; these are the samples that it logged.")
    temperature = dig(header, "plan", "config", "temperature")
    if temperature is None:
        temperature = dig(header, "eval", "model_generate_config", "temperature")
    of_run = {
        "target_model": dig(header, "eval", "model"),
        "target_temperature": temperature,
        "run": dig(header, "eval", "run_id"),
        "date": dig(header, "eval", "created"),
    }
    elsewhere = Counter[str]()

    def traces_of(sample: Record) -> Iterator[Logged]:
        epoch, metadata = sample.get("epoch", 1), as_object(sample.get("metadata"), "metadata")
        if not isinstance(epoch, int):
            raise ValueError("the epoch should be a whole number")
        named = {field: first_of(metadata, *names) for field, names in _IN_METADATA.items()}
        transcript, provider_error = read_transcript(sample)
        calls = {part.call_id for part in parts_of(transcript.messages, Kind.TOOL_CALL)}
        events = as_items(sample.get("events"), "events")
        elsewhere.update(
            str(event.get("function"))
            for event in events
            if dig(event, "event") == "tool" and event.get("id") not in calls
        )
        extras = {
            **others(sample, _OF_A_SAMPLE),
            "stop_reason": stop_reason(sample.get("output")),
            "limit": dig(sample, "limit", "type"),
            "error": dig(sample, "error", "message") or provider_error,
        }
        extras = others(extras, "") | {name: metadata[name] for name in metadata if name not in _IN_METADATA}
        yield Logged(
            transcript,
            {**of_run, **named, "attempt": epoch - 1},
            dict(_scores(sample)),
            {**extras, "task": dig(header, "eval", "task"), "sample_id": sample.get("id")},
        )

    table = harness_table(source, "Inspect log", samples, traces_of)
    if elsewhere:
        source.notes.append(
            f"Left out {count(elsewhere.total(), 'tool call')} that the log has as events and not as "
            f"messages, as for a sub-agent: {listing(elsewhere, 5)}."
        )
    return table


def _scores(sample: Record) -> Iterator[tuple[str, tuple[Any, None]]]:
    for scorer, score in as_object(sample.get("scores"), "scores").items():
        value = dig(score, "value")
        parts = dict(enumerate(value)) if isinstance(value, list) else value
        named = (
            {f"{scorer}.{key}": part for key, part in parts.items()}
            if isinstance(parts, Mapping)
            else {scorer: value}
        )
        for name, part in named.items():
            yield name, (Status.UNREADABLE if is_missing(part) else part, None)
