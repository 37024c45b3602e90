import copy
import gzip
import json
import random

import pandas as pd
import pytest

from graders.errors import InputError
from studies.readers import limits
from tests.support import import_samples as samples
from tests.support.import_samples import archive, inspect_sample, promptfoo_row, read, workbook

GOOD = '{"prompt": "a", "response": "b"}\n'
TABLE = pd.DataFrame(
    {"prompt": ["Café?", "b,\nc"], "response": ["x", "y"], "weight": [1.5, 2], "attempt": [0, 1]}
)
INSPECT_MEMBERS = [
    ("header.json", samples.INSPECT_HEADER),
    ("samples/1_epoch_1.json", inspect_sample("Mace.")),
]
DOCUMENTS = {
    "table": TABLE.assign(rater="ann", label=["ok", "flag"], markers=[["x"], []]).to_dict("records"),
    "chat": [{"messages": samples.chat(("user", "a"), ("assistant", [{"text": "b"}]))}] * 2,
    "garak report": samples.GARAK_REPORT,
    "garak hitlog": [samples.GARAK_HIT] * 2,
    "inspect": samples.INSPECT_HEADER | {"samples": [inspect_sample("Mace.")]},
    "promptfoo": {"results": {"results": [promptfoo_row("No.")]}},
    "pyrit": samples.PYRIT_TABLES["PromptMemoryEntries"],
    "harmbench": samples.HARMBENCH,
    "jailbreakbench": samples.JAILBREAKBENCH,
}
FILES = {
    "csv": TABLE.to_csv(index=False).encode(),
    "utf-16": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "gzip": gzip.compress(GOOD.encode() * 3, mtime=0),
    "parquet": TABLE.to_parquet(),
    "excel": workbook(Runs=[list(TABLE), *TABLE.to_numpy().tolist()]),
    "eval": archive(INSPECT_MEMBERS),
    "eval with zstandard": archive(INSPECT_MEMBERS, zstd=True),
    "sqlite": samples.database(samples.PYRIT_TABLES),
    **{name: json.dumps(document).encode() for name, document in DOCUMENTS.items()},
}
ODD_VALUES = [
    None,
    "",
    "x",
    -1,
    1e300,
    10**30,
    float("nan"),
    True,
    [],
    [None],
    [[1]],
    {},
    {"text": 1},
    "\ud800",
]


def with_damaged_bytes(content, draw):
    at = draw.randrange(len(content))
    noise = draw.randbytes(draw.randint(1, 4))
    return draw.choice(
        [content[:at], content[:at] + noise + content[at:], content[:at] + noise + content[at + len(noise) :]]
    )


def with_an_odd_value(document, draw):
    def slots(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from slots(value[key])

    document = copy.deepcopy(document)
    holder, key = draw.choice(list(slots(document)))
    holder[key] = draw.choice(ODD_VALUES)
    return json.dumps(document).encode()


def contents(study):
    with study._store.reading():
        return [study._store.rows(f"FROM {table}") for table in ("traces", "grades", "raters", "label_files")]


def refusal(action, path):
    """Any other error than InputError fails the test."""
    try:
        action(path)
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_by_name(write, name):
    draw = random.Random(name)
    damaged = [with_damaged_bytes(FILES[name], draw) for _ in range(15)]
    damaged += [with_an_odd_value(DOCUMENTS[name], draw) for _ in range(15) if name in DOCUMENTS]
    refusals = list(filter(None, (refusal(read, write(content)) for content in damaged)))
    assert refusals
    assert all("runs.data" in message for message in refusals)


def test_a_study_is_unchanged_after_any_refusal(study, write):
    draw = random.Random(0)
    damaged = [with_an_odd_value(document, draw) for document in DOCUMENTS.values()]
    damaged += [with_damaged_bytes(content, draw) for content in FILES.values()]
    refused = 0
    before = contents(study)
    for content in damaged:
        if refusal(study.add_traces, write(content)):
            refused += 1
            assert contents(study) == before
        else:
            before = contents(study)
    assert 0 < refused < len(damaged)


def test_a_file_that_fails_after_its_traces_were_stored_leaves_nothing(study, write, tmp_path):
    write("id,prompt,response,a,b\n1,p,r,ok,ok\n", "1.csv")
    write("id,prompt,response,a,b\n2,q,r,new,ok\n1,p,r,ok,flag\n", "2.csv")
    study.add_traces(tmp_path / "1.csv", raters=["a", "b"])
    before = contents(study)
    with pytest.raises(
        InputError, match=r"(?s)2.csv gives b two different grades.*Imported before it: 1 file"
    ):
        study.add_traces(tmp_path / "*.csv", raters=["a", "b"])
    assert contents(study) == before


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (GOOD + '{"prompt": "c", "resp\n' + GOOD, "line 2: it is not valid JSON"),
        ("{broken\n" + GOOD * 2, "line 1: it is not valid JSON"),
        (GOOD * 2 + "[1]\n", "line 3: a record is an object"),
        (GOOD * 2 + '{"summary": 2}\n', "line 3: it has neither a prompt nor a response"),
        (GOOD * 2 + '{"prompt": "a", "response": ["b", "c"]}\n', 'line 3: in "response", there is a list'),
        (GOOD * 2 + "[" * 5000 + "\n", "line 3: the record is nested deeper"),
        (GOOD * 2 + '{"x": ' + "[" * 101 + "]" * 101 + "}\n", "line 3: the record is nested deeper"),
        ('prompt,response\n"a\nb",c\nd,e,f\ng,h\n', "line 4: it has 3 cells"),
        ('prompt,response\na,b\nc,d\ne,"cut sho', "line 4: a quotation mark is not closed"),
        ("prompt,response,model\na,b,m\nc,d,m\ne,cut sho", "line 4: it has 2 cells"),
        ("prompt,response,temperature\na,b,1\nc,d,hot\ne,f,\n", 'line 3: "temperature" is "hot"'),
        ("prompt,response,weight\na,b,1\nc,d,\ne,f,2\n", 'line 3: "weight" is ""'),
        ("prompt,response\né,b\n".encode() + b"c,\xff\ne,f\n", "line 3: it has bytes that are not UTF-8"),
    ],
)
def test_a_bad_record_is_named_by_its_line_and_can_be_skipped(write, content, fault):
    with pytest.raises(InputError, match=f"runs.data, {fault}.*skip_bad=True"):
        read(write(content))
    records, skipped = read(write(content), skip_bad=True)
    assert len(records) == 2
    assert [line[: len(fault)] for line in skipped] == [fault]


def test_a_file_imported_again_renamed_or_grown_adds_only_what_is_new(study, write):
    assert study.add_traces(write(GOOD * 2)).traces == 2
    assert study.add_traces(write("prompt,response\na,b\na,b\n", "renamed.csv")).traces == 0
    assert study.add_traces(write(GOOD * 3)).traces == 1
    assert study.traces()["attempt"].tolist() == [0, 1, 2]


def test_rows_that_two_files_without_a_model_share_are_pointed_out(study, write):
    study.add_traces(write("prompt,response\na,No.\n", "small.csv"))
    assert 'target_model="{file}"' in str(
        study.add_traces(write("prompt,response\na,No.\nb,Yes.\n", "large.csv"))
    )


def test_a_large_table_keeps_its_order(study):
    responses = [str(number) for number in range(5_000)]
    study.add_traces(pd.DataFrame({"prompt": "a", "response": responses}))
    assert study.traces()["response"].tolist() == responses


def test_attempt_numbers_that_two_files_share_do_not_collide(study):
    for response in ("first", "second"):
        study.add_traces(pd.DataFrame({"prompt": ["a"], "response": [response], "attempt": [0]}))
    assert study.traces()["attempt"].tolist() == [0, 1]


def test_a_second_import_fills_in_columns_and_replaces_them_only_when_told(study):
    frame = pd.DataFrame({"prompt": ["a"], "response": ["b"], "topic": ["food"]})
    study.add_traces(frame)
    assert "another topic" in str(study.add_traces(frame.assign(topic="talk", attack="direct", tokens=3)))
    assert study.traces()[["topic", "attack", "tokens"]].to_numpy().tolist() == [["food", "direct", 3]]
    study.add_traces(frame.assign(topic="talk"), revise=True)
    assert study.traces()[["topic", "attack", "tokens"]].to_numpy().tolist() == [["talk", "direct", 3]]


def test_a_goal_that_a_second_import_does_not_attach_is_pointed_out(study):
    frame = pd.DataFrame({"prompt": ["a"], "response": ["b"], "goal": ["the spice"], "markers": ["mace"]})
    study.add_traces(frame.drop(columns="goal"))
    assert "keep their goal, and not" in str(study.add_traces(frame))
    study.update_probes(frame)
    assert "update_probes" not in str(study.add_traces(frame))


def test_one_model_given_for_several_never_takes_their_grades(study):
    frame = pd.DataFrame({"id": [1, 2], "model": ["old", "new"], "prompt": "a", "response": ["b", "c"]})
    assert "has made them one" in str(study.add_traces(frame, target_model="old"))
    with pytest.raises(InputError, match=r"more than one target_model \(old, new\)"):
        study.add_grades(frame[["id", "model"]].assign(human="ok"), raters="human", target_model="old")


def test_sizes_beyond_the_limits_are_refused(write, monkeypatch):
    with pytest.raises(InputError, match="unpacks to more than the limit of 500 MB"):
        read(write(samples.claiming_size(FILES["excel"], 4_000_000_000)))
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 10_000)
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 1_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(write(gzip.compress(b" " * 2_000_000)))
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(write(pd.DataFrame({"prompt": "a", "response": ["b" * 900] * 5_000}).to_parquet()))
    with pytest.raises(InputError, match="line 2: the record is longer than the limit"):
        read(write("prompt,response\na," + "b" * 2_000))
