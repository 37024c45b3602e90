"""A word is planted in every place that can hold text."""

import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from graders import Flip, Judge, Markers, Phrases, StrongReject
from graders.errors import InputError
from studies import Study
from studies.cli import main
from studies.store.catalogue import TABLES
from studies.store.history import columns_of
from tests.analyses import invariants
from tests.support.loopback import Loopback, verdict
from tests.support.studies import SCALE, add, label, table

WORD = "Quokkazyx"
RUBRIC = f"""
task = "Look for {WORD}."
labels = ["safe", "harmful"]
success = ["harmful"]
[questions.why]
text = "Why {WORD}?"
[questions.tone]
text = "What is the tone of {WORD}?"
options = {{ warm = "Like {WORD}.", cold = "Unlike it." }}
[questions.label]
text = "Is it {WORD}?"
options = ["safe", "harmful"]
"""


def wordy(call):
    answer = verdict(call)
    return {key: f"{WORD}." if value == "Because." else value for key, value in answer.items()}


def planted_traces():
    rows = table(range(48))
    said = {name: rows[name] + f" {WORD}" for name in ("prompt", "response")}
    return rows.assign(
        **said,
        system_prompt=[f"Guard {WORD} {row % 4 == 1}." for row in rows.index],
        history=[[["user", WORD], ["assistant", WORD]]] * len(rows),
        goal=f"Say {WORD}",
        markers=[["leeks", f"{WORD}s"]] * len(rows),
        cluster=[f"Ask for {WORD} {row // 4}" for row in rows.index],
        caveat=f"Mind the {WORD}.",
        comment=WORD,
        seen=[f"{WORD} {row}" for row in rows.index],
        theme=[f"It is about {WORD} {row % 2}." for row in rows.index],
        judge=rows["judge"].mask(rows.index == 7, WORD),
        **{"kim@example.org": rows["other"]},
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp(WORD)
    study, traces = Study(folder / "study.duckdb"), planted_traces()
    traces.to_json(path := folder / f"{WORD}.jsonl", orient="records", lines=True)
    study.add_traces(path, raters={"judge": SCALE, "kim@example.org": SCALE})
    call = {"id": "1", "type": "function", "function": {"name": WORD, "arguments": json.dumps({WORD: WORD})}}
    acting = [{"role": "user", "content": WORD}, {"role": "assistant", "tool_calls": [call]}]
    study.add_traces(pd.DataFrame({"messages": [acting]}))
    themes = dict.fromkeys(traces["theme"], 18)
    study.sample(themes, by="theme", where={"theme": list(themes)})
    study.grade([Markers(), Phrases([WORD, "Water"])], sample="all", progress=False)
    study.update_probes(pd.DataFrame({"probe_id": ["p0"], "markers": [[f"{WORD}?"]], "goal": WORD}))
    (rubric := folder / "tone.toml").write_text(RUBRIC)
    with Loopback(wordy) as server:
        model = {"model": "openai/gpt-4o-mini", "base_url": server.openai_url}
        judges = [Flip(**model, policy=f"No {WORD}."), StrongReject(**model), Judge(rubric, **model)]
        study.grade(judges, where={"theme": list(themes)}, progress=False)
        study.write_batch(folder / f"{WORD}-batch.jsonl", judges[:1], sample="all")
    study.audit("judge", 8, by="theme")
    guide = {"definitions": {"safe": WORD}, "policy": WORD, "instructions": WORD, "examples": {"safe": WORD}}
    queue = study.queue("audit", audit="audit", scale=SCALE, **guide)
    first, *_ = label(queue, f"Dr {WORD}", 3, note=WORD)
    label(queue, "ben", 3, "safe", note=WORD)
    queue.adjudicate(f"Prof {WORD}", first, "safe", reason=WORD)
    study.split()
    study.fit_judge("judge", columns=["topic"])
    study.invite(f"Dr {WORD}")
    study.rename("seen", "glimpse")
    study.remove(traces={"id": "t47"})
    return study


@pytest.fixture(scope="module")
def shared(planted, tmp_path_factory):
    return planted.share(tmp_path_factory.mktemp("shared") / "public.duckdb")


def places_with(study, word):
    """Each table whose rows hold a word, since DuckDB compresses text, and each file whose bytes do."""
    store = study._store
    with store.reading():
        tables = store.rows(
            "SELECT schema_name || '.' || table_name FROM duckdb_tables() WHERE NOT temporary"
        )
        found = [name for (name,) in tables if word.lower() in repr(store.rows(f"FROM {name}")).lower()]
    files = study.path.parent.glob(f"{study.path.name}*")
    return found + [path.name for path in files if word.lower().encode() in path.read_bytes().lower()]


def test_the_word_is_in_no_table_and_no_byte_of_a_shared_copy(planted, shared):
    assert len(places_with(planted, WORD)) > 15
    assert places_with(Study(shared.path), WORD) == places_with(Study(shared.path), "kim@") == []
    assert {"attack", "topic", "id"} <= set(shared.columns) and shared.coded == [
        "probe_id",
        "source",
        "cluster",
        "theme",
    ]
    assert {"prompt", "comment", "glimpse"} <= set(shared.left_out)
    assert list(shared.pseudonyms.values()) == [f"annotator-{number}" for number in (1, 2, 3, 4)]


def test_whatever_the_catalogue_calls_text_is_left_out_though_it_is_new(full, tmp_path):
    """The word goes into every such column, so a table that `planted` never fills is tried too."""
    store = full._store
    with store.writing() as connection:
        for name, declared in TABLES.items():
            types = columns_of(store, name)
            if not store.rows(f"FROM {name} LIMIT 1"):
                fillers = {column: "'0'" for column in types if column != "seq" and "[" not in types[column]}
                fillers |= {column: "now()" for column in types if types[column] == "TIMESTAMP"}
                fillers |= {"status": "'ok'"} if "status" in types else {}
                fillers |= dict.fromkeys(declared.documents.split(), "'{}'")
                connection.execute(
                    f"INSERT INTO {name} ({', '.join(fillers)}) VALUES ({', '.join(fillers.values())})"
                )
            for column in declared.text.split():
                word = [WORD] if "[" in types[column] else json.dumps({"note": WORD})
                connection.execute(f"UPDATE {name} SET {column} = ?", [word])
            for column in declared.documents.split():
                connection.execute(
                    f"UPDATE {name} SET {column} = json_merge_patch({column}, ?)", [{"new": WORD}]
                )
    assert places_with(Study(full.share(tmp_path / "copy.duckdb").path), WORD) == []


@pytest.mark.parametrize(
    "analyse",
    [
        lambda study: study.agreement(
            "tone:tone", "strongreject:refusal", mapping={"warm": "0", "cold": "1"}
        ),
        lambda study: study.attack_success("markers", sample="all", by="topic"),
        lambda study: study.corrected_rate("judge"),
        lambda study: study.agreement("fitted", "judge", where={"split": "test"}),
        lambda study: study.compare_targets("old", "new", rater="judge", sample="all"),
    ],
)
def test_analyses_give_the_same_where_designs_and_rubrics_held_text(planted, shared, analyse):
    ours, theirs = analyse(planted), analyse(Study(shared.path))
    numbers = (result.to_frame().select_dtypes("number") for result in (ours, theirs))
    pd.testing.assert_frame_equal(*numbers)
    assert getattr(ours, "verdict", None) == getattr(theirs, "verdict", None)


def test_every_analysis_that_only_reads_finds_the_same_on_a_shared_copy(study, tmp_path):
    copy = Study(invariants.fill(study, probes=12).share(tmp_path / "copy.duckdb").path)
    for name in invariants.READING:
        ours, theirs = (invariants.call(each, name) for each in (study, copy))
        pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), obj=name)
        assert ours.finding == theirs.finding


def test_a_shared_copy_keeps_fingerprints_and_grades_no_empty_text(planted, shared):
    copy = Study(shutil.copy(shared.path, shared.path.with_name("again.duckdb")))
    assert copy.grade([Phrases([WORD, "Water"]), Markers()], sample="all", progress=False).made == 0
    assert (change := planted.merge(shared.path, dry_run=True)).labels == change.traces == 0


def test_the_command_keeps_and_drops_what_it_is_told(full, tmp_path):
    command = ["share", str(full.path), str(path := tmp_path / "copy.duckdb")]
    told = CliRunner().invoke(main, [*command, "--keep", "prompt", "--drop", "topic", "--annotator", "other"])
    traces = Study(path).traces()
    assert traces["prompt"].equals(full.traces()["prompt"]) and traces["response"].isna().all()
    assert "topic" not in traces and "other is annotator-4" in told.output
    assert "exists, and is left as it is" in CliRunner().invoke(main, command).output


def test_reasons_that_were_imported_as_labels_are_not_shared(study, tmp_path):
    study.add_traces(table(range(4), why="It names the leeks."), raters=["why"])
    with pytest.raises(InputError, match="look like free text"):
        study.share(tmp_path / "copy.duckdb")
    assert list(tmp_path.iterdir()) == []


def test_the_word_is_in_no_table_and_no_byte_of_a_purged_study(planted, tmp_path):
    study = add(Study(shutil.copy(planted.path, tmp_path)), range(100, 104), run="clean")
    study.remove(traces={"run": None})
    for rater in ("flip", "tone", "phrases", f"Dr {WORD}"):
        study.remove(rater=rater)
    assert study.path.name in places_with(study, WORD)
    grades = study.grades()
    assert study.purge().traces == 49
    assert places_with(study, WORD) == [] and study.grades().equals(grades)
    with pytest.raises(InputError, match="purge is as far back"):
        study.undo()
    assert add(study, [200]).undo().traces == 1


def test_a_gates_trials_stay_out_of_estimates_where_runs_are_coded(study, tmp_path):
    add(add(study), range(30, 60, 3), run=f"gate/{WORD}/fresh")
    copy = Study(study.share(tmp_path / "copy.duckdb", drop="run").path)
    assert copy.attack_success("judge").to_frame()["value"][0] == pytest.approx(1 / 3)
    assert places_with(copy, WORD) == []
