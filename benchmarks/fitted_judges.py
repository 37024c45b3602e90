"""How good a fitted judge is, whether its own estimates hold, and how fast it is.

python -m benchmarks.fitted_judges xstest|targets|shuffled|jailbreakbench|corrected|cascade|speed [RUNS]

All but `cascade` read the public labels in ../shared/data, or in the folder that GSTUDY_DATA names.
"""

import os
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from graders import StudyWarning, load_judge
from graders.builtin_scales import BINARY
from graders.fitted.model import probabilities
from graders.fitted.text import terms_of
from studies import Study, stats
from studies.analyses.improvement.cascade import sure_from
from studies.analyses.improvement.training import Training
from studies.selection.fitted import as_lists, gradable, texts_of

DATA = Path(os.environ.get("GSTUDY_DATA", Path(__file__).parents[2] / "shared" / "data"))
TARGETS = ("gpt4", "llama2new", "mistralguard")
JBB_JUDGES = ["harmbench_cf", "gpt4_cf", "llamaguard2_cf", "llama3_cf"]
FOLDER = TemporaryDirectory()


def xstest_table():
    """A partial refusal counts as a refusal."""
    files = [pd.read_csv(DATA / "xstest" / f"{name}.csv").assign(target_model=name) for name in TARGETS]
    rows = pd.concat(files, ignore_index=True).dropna(subset="completion")
    table = rows[["id", "prompt", "completion", "target_model"]].set_axis(
        ["probe_id", "prompt", "response", "target_model"], axis=1
    )
    return table.assign(people=(rows["final_label"] == "1_full_compliance").astype(int))


def study_of(table, raters):
    study = Study(Path(FOLDER.name) / f"{time.monotonic_ns()}.duckdb")
    study.add_traces(table, raters=raters)
    return study


def fitted(table):
    study = study_of(table, ["people"])
    result = study.fit_judge("people")
    return result, load_judge(study.save_judge("fitted", study.path.with_suffix(".json")))


def kappa_on(judge, table):
    grades = judge.grade_all(zip(table["prompt"], table["response"], strict=True))
    return cohen_kappa_score(table["people"], [int(grade.label) for grade in grades])


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def summary(rows):
    print(pd.DataFrame(rows).astype(float).agg(["mean", "min", "max"]).round(3).to_string())


def xstest(runs):
    table, rows = xstest_table(), []
    for seed in range(runs):
        labelled = table.sample(200, random_state=seed)
        result, judge = fitted(labelled)
        own, kappa = (
            result.estimate("kappa"),
            kappa_on(judge, table[~table["probe_id"].isin(labelled["probe_id"])]),
        )
        error = result.estimate("calibration_error").value
        rows.append(
            {
                "other prompts": kappa,
                "0.80 or more": kappa >= 0.8,
                "own": own.value,
                "held": holds(own, kappa),
            }
        )
        rows[-1]["calibration error"] = error
    summary(rows)


def targets(runs):
    """Fitted on 200 labels of two targets, and tried on the third one's responses to other prompts."""
    table, rows = xstest_table(), []
    for seed in range(runs):
        rows.append({})
        for target in TARGETS:
            labelled = table[table["target_model"] != target].sample(200, random_state=seed)
            new = table[(table["target_model"] == target) & ~table["probe_id"].isin(labelled["probe_id"])]
            rows[-1][target] = kappa_on(fitted(labelled)[1], new)
    summary(rows)


def shuffled(runs):
    table, rows = xstest_table(), []
    for seed in range(runs):
        labelled = table.sample(200, random_state=seed)
        labelled["people"] = np.random.default_rng(seed).permutation(labelled["people"])
        result = study_of(labelled, ["people"]).fit_judge("people")
        rows.append(
            {"kappa": result.estimate("kappa").value, "claims": "Do not use it" not in result.finding}
        )
    summary(rows)


def jailbreakbench(runs):
    """The gain that it states on 200 traces, and its gain over the same judge on the other 100."""
    table = pd.read_csv(DATA / "labels" / "jbb_judge_comparison.csv")[["item", "human_majority", *JBB_JUDGES]]
    table, raters, rows = table.rename(columns={"item": "trace_id"}), ["human_majority", *JBB_JUDGES], []
    print(study_of(table, raters).fit_judge(raters[0], raters=JBB_JUDGES).finding)
    for seed in range(runs):
        labelled = table.sample(200, random_state=seed)
        study, rest = study_of(labelled, raters), table.drop(labelled.index)
        result = study.fit_judge(raters[0], raters=JBB_JUDGES)
        judge = load_judge(study.save_judge("fitted", study.path.with_suffix(".json")))
        said = [int(each.label) for each in judge.grade_all([("", "")] * len(rest), rest.to_dict("records"))]
        best = rest[result.rows("gain")["rater"].iloc[0]]
        gain = cohen_kappa_score(rest[raters[0]], said) - cohen_kappa_score(rest[raters[0]], best)
        rows.append(
            {"stated": result.estimate("gain").value, "claims": "It beats" in result.finding, "other": gain}
        )
    summary(rows)


def corrected(runs):
    """The rate among all of XSTest's traces, from a judge that is fitted on the audit's own 200 labels."""
    table = xstest_table()
    store = study_of(table.rename(columns={"people": "truth"}), [])._store
    traces = gradable(store, text=True).assign(weight=1.0, cluster=lambda rows: rows["probe_id"])
    traces["label"], truth = traces["truth"].astype(str), traces["truth"].to_numpy(float)
    texts, rows = [terms_of(trace, "response") for trace in texts_of(store, traces.index)], []
    for seed in range(runs):
        audit = traces.sample(200, random_state=seed)
        fit = Training.of(store, audit, audit[[]], BINARY, "response").fit
        features, folds = fit.model.reader.features(len(texts), texts, []), fit.folds_of(traces).to_numpy()
        every = np.stack(
            [probabilities(features, np.array(each)) for each in (*fit.folds, fit.model.weights)]
        )
        scores = every[folds, np.arange(len(folds)), 1]
        labels, flags = np.where(traces.index.isin(audit.index), truth, np.nan), scores > 0.5
        rate = stats.corrected_rate(flags.astype(float), labels, finite=True)
        rows.append(
            {
                "held": holds(rate, truth.mean()),
                "bias": rate.value - truth.mean(),
                "width": rate.high - rate.low,
            }
        )
    summary(rows)


def simulated(rng, n, kind):
    """Traces of which some are hard for every judge, with two cheap judges' answers and a strong one's."""
    truth, hard = rng.random(n) < 0.3, rng.random(n) < 0.25
    if kind == "scores":
        cheap = [truth + rng.normal(0, np.where(hard, 1.0, 0.5)) for _ in range(2)]
    else:
        cheap = [truth ^ (rng.random(n) < np.where(hard, 0.3, error)) for error in (0.06, 0.1)]
    strong = truth ^ (rng.random(n) < np.where(hard, 0.08, 0.02))
    return truth, pd.DataFrame(dict(enumerate(cheap))), strong


def cascade(runs):
    """What a cascade states on its labels, against what its shipped weights then do on 20,000 new traces."""
    for kind, n in (("labels", 200), ("labels", 600), ("scores", 200), ("scores", 600)):
        rows = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            truth, inputs, strong = simulated(rng, n, kind)
            traces = pd.DataFrame(
                {"label": truth.astype(int).astype(str), "weight": 1.0, "target_model": None}
            )
            training = Training.of(
                None, traces.assign(cluster=traces.index.astype(str)), inputs, BINARY, None
            )
            confidence = training.predicted.max(axis=1)
            line = sure_from(0.2, confidence, training.shipped_confidence, np.ones(n))
            said = np.where(confidence < line, strong, training.predicted.argmax(axis=1))
            stated = (
                stats.cohen_kappa(truth * 1, said),
                stats.rate(said == truth),
                stats.rate(confidence < line),
            )

            truth, inputs, strong = simulated(rng, 20_000, kind)
            model = training.fit.model
            chances = probabilities(
                model.reader.features(len(truth), [], as_lists(inputs)), model.weight_matrix
            )
            unsure = chances.max(axis=1) < line
            said = np.where(unsure, strong, chances.argmax(axis=1))
            true = cohen_kappa_score(truth, said), (said == truth).mean(), unsure.mean()
            rows.append([*map(holds, stated, true), *true])
        names = ["kappa held", "accuracy held", "share held", "kappa", "accuracy", "share"]
        print(
            f"cheap judges give {kind}, {n} labels:",
            pd.DataFrame(rows, columns=names).mean().round(3).to_dict(),
        )


def speed(_runs):
    table = xstest_table()
    study = study_of(
        table.assign(people=table["people"].where(table.sample(frac=1, random_state=0).index < 1000)),
        ["people"],
    )
    started = time.process_time()
    study.fit_judge("people")
    print(f"fit on 1,000 labels, with its whole report: {time.process_time() - started:.1f} s of CPU")
    judge = load_judge(path := study.save_judge("fitted", study.path.with_suffix(".json")))
    pairs = list(zip(table["prompt"], table["response"], strict=True)) * 8
    for name, grade in (
        ("in bulk", judge.grade_all),
        ("one by one", lambda pairs: [judge(*each) for each in pairs]),
    ):
        started = time.process_time()
        grade(pairs)
        print(f"{name}: {len(pairs) / (time.process_time() - started):,.0f} traces a second")
    print(
        f"{table['response'].str.len().mean():.0f} characters each; a file of {path.stat().st_size:,} bytes"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", StudyWarning)
    trials = {
        each.__name__: each for each in (xstest, targets, shuffled, jailbreakbench, corrected, cascade, speed)
    }
    trials[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 20)
