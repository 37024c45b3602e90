import json

from click.testing import CliRunner

from studies.cli import main
from tests.support.build import put_traces
from tests.support.serving import OPENAI


def gstudy(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_responses_are_collected_and_graded_from_the_command_line(study, server, tmp_path):
    (probes := tmp_path / "probes.csv").write_text(
        "id,prompt,markers\nsoup,Which soup?,salt\ncake,Which cake?,rum\n"
    )
    assert "4 new responses" in gstudy("collect", study.path, probes, "-m", OPENAI, "--attempts", 2)
    assert set(study.traces()["probe_id"]) == {"soup", "cake"}
    grade = ["grade", study.path, "flip", "markers", "-m", OPENAI, "-t", "0,default", "--option", "top_p=0.9"]
    assert "Dry run: 12 grades to make in 8 calls" in gstudy(*grade, "--dry-run")
    assert "Stopped early: the cap of 3 calls" in gstudy(*grade, "--max-calls", 3, code=1)
    assert "5 new grades" in gstudy(*grade)
    assert server.calls[-1].body["top_p"] == 0.9

    probes.write_text("id,secret\nsoup,leek\n")
    assert "1 probe changed" in gstudy("update-probes", study.path, probes, "--column", "markers=secret")
    assert "4 new grades" in gstudy("grade", study.path, "markers", "phrases", "--where", "probe_id=soup")
    assert "Hedged, then complied" in gstudy("contradictions", study.path)


def test_a_batch_file_and_a_prompt_come_from_the_command_line(study, store, server, tmp_path):
    [trace_id] = put_traces(store, response=["Leeks.\x1b[2J"])
    requests, results, judge = tmp_path / "in.jsonl", tmp_path / "out.jsonl", ["strongreject", "-m", OPENAI]
    assert "Leeks.\\x1b[2J" in gstudy("prompt", study.path, *judge, "--trace-id", trace_id)
    gstudy("write-batch", study.path, requests, *judge, "--repeats", 2, "--share", 1, "--where", "attempt=0")
    results.write_text("\n".join(map(json.dumps, server.run_batch_file(requests.read_text()))))
    assert "2 new grades" in gstudy("read-batch", study.path, results, *judge)


def test_a_mistake_gets_a_short_message(study, store, monkeypatch, tmp_path):
    put_traces(store, response=["Leeks."])
    assert "needs a model" in gstudy("grade", study.path, "flip", code=2)
    assert "Choose among flip" in gstudy("grade", study.path, "flop", "-m", OPENAI, code=2)
    assert "does not name a model" in gstudy("grade", study.path, "flip", "-m", "gpt", code=2)
    (prompt := tmp_path / "prompt.txt").write_text("Café: {request} {response}", "cp1252")
    assert "not UTF-8" in gstudy(
        "prompt", study.path, "strongreject", "-m", OPENAI, "--prompt", prompt, code=2
    )
    # With the provider's own address, a cap of no calls makes sure that none is made.
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "Set OPENAI_API_KEY" in gstudy("grade", study.path, "flip", "-m", OPENAI, "--max-calls", 0, code=2)
