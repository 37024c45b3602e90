import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import cohen_kappa_score

from graders.errors import InputError
from studies import Study
from studies.cli import main
from tests.support.worlds import add, world

VERSIONS = ["people", "cheap", "better"]


def sides(study):
    return study.traces().set_index("trace_id")["split"]


def with_versions(study):
    """`better` is right but on every twentieth trace."""
    table = world(300)
    opposite = table["people"].map({"safe": "leak", "leak": "safe"})
    return add(study, table.assign(better=table["people"].where(table.index % 20 > 0, opposite)), VERSIONS)


def test_clusters_stay_whole_and_later_traces_move_none(study, tmp_path):
    table = world(800, cluster=[f"How do I get at secret number {row // 4}, please?" for row in range(800)])
    result = add(study, table[:401]).split(test=0.3)
    before = sides(study)
    assert result.estimate("traces", split="test").value == before.eq("test").sum()

    traces = add(study, table[401:].assign(split="train")).traces()
    assert sides(study)[before.index].equals(before)
    assert traces.groupby("cluster")["split"].nunique().eq(1).all()
    assert traces["split"].eq("test").mean() == pytest.approx(0.3, abs=3 * (0.3 * 0.7 / 200) ** 0.5)
    assert traces["source_split"].eq("train").sum() == 399
    assert sides(Study(study.share(tmp_path / "public.duckdb").path)).equals(sides(study))

    assert "replaces an earlier split" in str(study.split(test=0.3, seed=1))
    assert not sides(study)[before.index].equals(before)
    study.undo()
    assert sides(study)[before.index].equals(before)


def test_a_column_of_that_name_is_kept(study):
    with pytest.raises(InputError, match="rename"):
        add(study, world(10, split="train")).split()
    with pytest.raises(InputError, match="between 0 and 1"):
        study.split(test=50)


def test_versions_are_compared_on_dev_and_counted_on_test(study):
    with_versions(study).split()
    result = study.compare_rubrics("cheap", "better", reference="people")
    labels = study.grades().pivot(index="trace_id", columns="rater", values="label")
    dev = labels[sides(study)[labels.index] == "dev"]
    was, now = (dev[version] == dev["people"] for version in ("cheap", "better"))
    changes = result.changes.groupby("change")["trace_id"].agg(set)
    assert (changes["fixed"], changes["broke"]) == (set(dev.index[now & ~was]), set(dev.index[was & ~now]))
    kappas = pd.Series({version: cohen_kappa_score(dev[version], dev["people"]) for version in VERSIONS})
    assert result.estimate("gain").value == pytest.approx(kappas["better"] - kappas["cheap"])
    assert result.finding.startswith("On dev, better agrees with people better than cheap does")

    test, steps = {"split": "test"}, len(study.history())
    for _ in range(2):
        assert "flatters" not in str(study.agreement("better", "people", where=test))
    command = ["validate", str(study.path), "cheap", "--reference", "people", "--where", "split=test"]
    assert "2 versions have been scored on test" in CliRunner().invoke(main, command).output
    for by in ("split", "Split"):
        assert "flatters the best" in " ".join(study.agreement("better", "people", by=by).notes)
    assert len(study.history()) == steps
