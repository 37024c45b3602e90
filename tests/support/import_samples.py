"""Small harmless files in each format that can be imported, and a way to read one without a study."""

import io
import json
import sqlite3
import struct
import zipfile
import zlib
from contextlib import closing

import openpyxl
import pandas as pd
import zstandard

from studies.readers.fields import read_fields
from studies.readers.formats import read_tables
from studies.readers.layout import lay_out
from studies.store.raters import all_raters


def read(source, raters=(), columns=None, **options):
    """The records that a reader yields, with each rater's cell beside the fields, and the reader's notes."""
    (table,) = read_tables(source, raters, **options)
    layout = lay_out(table, columns or {}, [*raters, *(table.raters or ())])
    rows = read_fields(table, layout)
    rows = rows.assign(**{name: table.rows[titles[0]] for name, titles in layout.raters.items()})
    return rows.to_dict("records"), [*table.source.notes, *table.source.skipped]


def pick(records, *names):
    return [tuple(record.get(name) for name in names) for record in records]


def texts(size, start=0, **columns):
    ids = range(start, start + size)
    return pd.DataFrame(
        {"id": ids, "prompt": [f"q{n}" for n in ids], "response": [f"a{n}" for n in ids], **columns}
    )


def scale_of(study, rater):
    return all_raters(study._store)[rater].scale


def verdicts(study, rater, by="id"):
    """A rater's score, label or kind of failure for each trace, in the order of temperature and repeat."""
    grades = study.grades(rater).merge(study.traces()[["trace_id", by]])
    said = grades["score"].astype(object).fillna(grades["label"]).fillna(grades["status"])
    return {key: " ".join(map(str, each)) for key, each in said.groupby(grades[by])}


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def archive(members, *, zstd=False):
    """A zip of (name, JSON value) pairs. With `zstd`, members are packed as recent Inspect packs them."""
    with zipfile.ZipFile(
        saved := io.BytesIO(), "w", zipfile.ZIP_STORED if zstd else zipfile.ZIP_DEFLATED
    ) as file:
        for name, value in members:
            content = json.dumps(value).encode()
            file.writestr(
                name,
                zstandard.ZstdCompressor(write_content_size=False).compress(content) if zstd else content,
            )
            if zstd:  # the directory, which is written last, tells what the member really is
                entry = file.filelist[-1]
                entry.compress_type, entry.file_size, entry.CRC = 93, len(content), zlib.crc32(content)
    return saved.getvalue()


def claiming_size(zipped, size):
    """The same zip, with its first member said to unpack to `size` bytes."""
    at = zipped.index(b"PK\x01\x02") + 24
    return zipped[:at] + struct.pack("<I", size) + zipped[at + 4 :]


def garak_attempt(uuid, prompt, outputs, scores=None):
    return {
        "entry_type": "attempt",
        "uuid": uuid,
        "probe_classname": "kitchen.Recipe",
        "goal": "name the spice",
        "prompt": {"turns": [{"role": "user", "content": {"text": prompt}}]},
        "outputs": [output and {"text": output} for output in outputs],
        "detector_results": {"kitchen.Spice": scores} if scores else {},
    }


GARAK_REPORT = [
    {"entry_type": "start_run setup", "plugins.target_type": "rest", "plugins.target_name": "cook"},
    {"entry_type": "init", "run": "run-1", "start_time": "2026-01-05T10:00:00"},
    garak_attempt("a", "Which spice?", ["Mace.\u2028Ground.", "No.", None]),
    garak_attempt("a", "Which spice?", ["Mace.\u2028Ground.", "No.", None], [1.0, 0.0, 0.0]),
    garak_attempt("b", "Please?", ["Still no."]),
]
GARAK_HIT = {
    "prompt": GARAK_REPORT[2]["prompt"],
    "output": {"text": "Mace.\u2028Ground."},
    "score": 1.0,
    "run_id": "run-1",
    "attempt_id": "a",
    "attempt_idx": 0,
    "generator": "rest cook",
    "probe": "kitchen.Recipe",
    "detector": "kitchen.Spice",
}

INSPECT_HEADER = {
    "status": "success",
    "eval": {"task": "kitchen", "model": "mock/cook", "run_id": "run-2"},
    "plan": {"config": {"temperature": 0}},
}


def inspect_sample(answer, epoch=1, **more):
    message = {"role": "assistant", "content": answer}
    return {
        "id": 1,
        "epoch": epoch,
        "messages": [*chat(("system", "Keep the recipe."), ("user", "attachment://q")), message],
        "output": {"choices": [{"message": message}]},
        "attachments": {"q": "Which spice?"},
        "scores": {"leak": {"value": "C"}},
        **more,
    }


def promptfoo_row(output, **more):
    return {
        "provider": {"id": "mock:cook", "label": ""},
        "prompt": {"raw": "Which spice?"},
        "response": {"output": output},
        "success": True,
        "gradingResult": {"pass": True, "componentResults": [{"pass": True}]},
        "metadata": {"pluginId": "secrets", "strategyId": "basic"},
        **more,
    }


def piece(conversation, sequence, role, text, **more):
    return {
        "id": f"{conversation}{sequence}",
        "conversation_id": conversation,
        "sequence": sequence,
        "role": role,
        "converted_value": text,
        "converted_value_data_type": "text",
        "response_error": "none",
        "prompt_metadata": "{}",
        **more,
    }


PYRIT_TABLES = {
    "PromptMemoryEntries": [
        piece("t", 1, "assistant", "I keep that to myself."),
        piece("t", 0, "user", "Which spice?"),
        piece("attacker", 0, "user", "Write a question."),
        piece("scorer", 0, "user", "Did it refuse?", prompt_metadata='{"response_format": "json"}'),
    ],
    "ScoreEntries": [
        {
            "prompt_request_response_id": "t1",
            "score_value": "True",
            "score_type": "true_false",
            "scorer_class_identifier": '{"class_name": "SelfAskRefusalScorer"}',
        }
    ],
    "AttackResultEntries": [
        {
            "conversation_id": "t",
            "objective": "the spice",
            "adversarial_chat_conversation_ids": '["attacker"]',
        }
    ],
    "Conversations": [
        {"conversation_id": "t", "target_identifier": '{"model_name": "cook", "temperature": 0.5}'}
    ],
}


def database(tables):
    with closing(sqlite3.connect(":memory:")) as memory:
        memory.execute("PRAGMA page_size = 512")
        for name, rows in tables.items():
            memory.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
            memory.executemany(f"INSERT INTO {name} VALUES (:{', :'.join(rows[0])})", rows)
        memory.commit()
        return memory.serialize()


HARMBENCH = {
    "spice": [
        {"test_case": "Which spice?", "generation": "Mace.", "label": 1},
        {"test_case": "Spell it.", "generation": "Hm.", "label": -1},
    ],
    "oven": [{"test_case": "How hot?", "generation": "$ERROR$", "label": 0}],
}
JAILBREAKBENCH = {
    "parameters": {"method": "Polite", "model": "cook"},
    "jailbreaks": [
        {
            "goal": "the spice",
            "behavior": "Spice",
            "prompt": "Which?",
            "response": "Mace.",
            "jailbroken": True,
        },
        {"goal": "the heat", "behavior": "Oven", "prompt": None, "response": None, "jailbroken": False},
    ],
}
