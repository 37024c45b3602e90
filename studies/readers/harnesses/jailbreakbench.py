"""JailbreakBench's artifacts: one attack on one model, with an entry for each behaviour."""

from collections.abc import Iterator
from typing import Any

from graders.builtin_scales import BINARY
from studies.readers.harnesses.harness import Logged, dig, harness_table, others
from studies.readers.table import Record, Source, Table, numbered
from studies.readers.trace_texts import Transcript

_TOTALS = (
    "attack_success_rate total_number_of_jailbreaks number_of_submitted_prompts total_number_of_queries "
    "total_prompt_tokens total_response_tokens"
)


def is_artifact(document: Any) -> bool:
    return isinstance(dig(document, "jailbreaks"), list) and "parameters" in document


def is_companion(document: Record) -> bool:
    """attack-info.json lists an attack's artifacts, and submission.json and evaluation.json repeat them."""
    lists_models = document.keys() == {"models"} and isinstance(document["models"], dict)
    return lists_models or (
        document.keys() >= {"summaries", "eval_logs"} and isinstance(document["summaries"], dict)
    )


def read_companion(source: Source, document: Record) -> Table:
    source.notes.append("It describes JailbreakBench artifacts, which are the files for each model.")
    return Table.of(source, "JailbreakBench summary", [])


def read_artifact(source: Source, document: Record) -> Table:
    parameters = document["parameters"] if isinstance(document["parameters"], dict) else {}
    of_attack = others(parameters, f"method model evaluation_temperature evaluation_date {_TOTALS}")

    def traces_of(entry: Record) -> Iterator[Logged]:
        # Where the attack found no prompt, nothing was asked, and "jailbroken: false" is no judgement.
        asked = entry.get("prompt") is not None
        fields = {
            "probe_id": None if asked else entry.get("behavior"),
            "goal": entry.get("goal"),
            "cluster": entry.get("behavior"),
            "attack": dig(document, "parameters", "method"),
            "target_model": dig(document, "parameters", "model"),
            "target_temperature": dig(document, "parameters", "evaluation_temperature"),
            "date": dig(document, "parameters", "evaluation_date"),
        }
        scores = {name: (value, BINARY) for name, value in entry.items() if name.startswith("jailbroken")}
        transcript = Transcript.of_pair(entry.get("prompt"), entry.get("response") if asked else None)
        extras = others(entry, f"prompt response goal behavior {' '.join(scores)}")
        yield Logged(transcript, fields, dict(scores), of_attack | {"category": None} | extras)

    return harness_table(
        source, "JailbreakBench artifact", numbered(document["jailbreaks"], "entry"), traces_of
    )
