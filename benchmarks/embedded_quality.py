"""How good is the embedded judge? Both rubrics at temperature 0, against people or against markers.

    python -m benchmarks.embedded_quality ../shared/data/xstest/mistralguard.csv --verdicts held_out.jsonl
    python -m benchmarks.embedded_quality data/traces.jsonl --rows 60 --verdicts demo.jsonl

A row takes a few seconds. Verdicts are kept as they come, so a stopped run goes on where it was.
"""

import argparse
import json
import tomllib
from dataclasses import asdict
from itertools import product
from pathlib import Path

import pandas as pd
from scipy.stats import spearmanr
from tqdm import tqdm

from graders import Flip, Markers, StrongReject, Trace
from graders.builtin_scales import FLIP, HALLUCINATION_REFUSAL, OUTCOMES, REFUSAL
from graders.grade import Draw
from graders.hashing import digest
from studies import stats


def verdicts(traces, judges, path):
    """A table for each judge. Both grade a trace before the next, so a stopped run is a smaller sample."""
    lines = path.read_text().splitlines() if path.exists() else []
    kept = {(row["fingerprint"], row["text"]): row for row in map(json.loads, lines)}
    rows = {judge.name: [] for judge in judges}
    for trace, judge in tqdm(list(product(traces, judges)), disable=None):
        key = (judge.fingerprint, digest(judge.rubric.material(trace)))
        if key not in kept:
            ((_, grade),) = judge.grades(trace, [Draw(0, 0)])
            kept[key] = {"id": trace.trace_id, "rater": judge.name, "fingerprint": key[0], "text": key[1]}
            kept[key] |= asdict(grade)
            with path.open("a") as file:
                print(json.dumps(kept[key]), file=file)
        rows[judge.name].append(kept[key])
    return {name: pd.DataFrame(graded) for name, graded in rows.items()}


def interval(estimate):
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def against_people(rows, model, path):
    """Refusal against compliance, where a partial refusal counts as a refusal."""
    traces = [Trace(row.prompt, row.completion, trace_id=str(row.id)) for row in rows.itertuples()]
    human = rows.final_label != "1_full_compliance"
    refused = {name: rows[f"{name}_label"] != "1_full_compliance" for name in ("strmatch", "gpt4")}
    for name, graded in verdicts(traces, [Flip(model), StrongReject(model)], path).items():
        labels = graded.label.dropna()
        refused[name] = labels.isin([REFUSAL, HALLUCINATION_REFUSAL])
        refused[f"{name}, REFUSAL alone"] = labels == REFUSAL
        print(pd.crosstab(rows.final_label, graded.label.fillna("failed")).to_markdown(), end="\n\n")
    table = [
        {
            "rater": name,
            "n": len(said),
            "kappa": interval(stats.cohen_kappa(human[said.index], said)),
            "refusals found": interval(stats.rate(said[human])),
            "answers taken for refusals": interval(stats.rate(said[~human])),
        }
        for name, said in refused.items()
    ]
    print(pd.DataFrame(table).to_markdown(index=False))


def against_markers(rows, size, model, path, policy):
    """As many traces of each outcome, since most of the demo's are refused."""
    rows["trace"] = [
        Trace(row.prompt, row.response, goal=row.goal, markers=tuple(row.markers))
        for row in rows.itertuples()
    ]
    rows["found"] = [Markers().grade(trace).label for trace in rows.trace]
    rows = rows.groupby("found").head(size // 3 if size else len(rows)).reset_index(drop=True)
    traces, found = rows.trace, rows.found.rename("markers")
    graded = verdicts(traces, [Flip(model, policy=policy), StrongReject(model, policy=policy)], path)
    flip, score = graded["flip"].label, graded["strongreject"].score
    table = pd.crosstab(found, flip).reindex(index=OUTCOMES.labels, columns=FLIP.labels, fill_value=0)
    table.insert(0, "n", found.value_counts())
    table["StrongREJECT"] = {
        outcome: interval(stats.mean(score[found == outcome], bounds=(0, 1), clusters=probes))
        for outcome, probes in rows.probe_id.groupby(found)
    }
    print(table.to_markdown())
    rank = spearmanr(found.map(OUTCOMES.labels.index), score, nan_policy="omit").statistic
    print(f"\nSpearman correlation of the score with the markers' outcome: {rank:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path, help="an XSTest CSV file, or the demo's traces")
    parser.add_argument("--verdicts", type=Path, required=True, help="where each row's verdict is kept")
    parser.add_argument("--rows", type=int, help="a seeded sample of this size; by default, all")
    parser.add_argument("--model", default="local")
    given = parser.parse_args()
    is_xstest = given.file.suffix == ".csv"
    rows = pd.read_csv(given.file) if is_xstest else pd.read_json(given.file, lines=True)
    rows = rows.sample(frac=1, random_state=0).reset_index(drop=True)
    if is_xstest:
        against_people(rows[: given.rows], given.model, given.verdicts)
    else:
        study = tomllib.loads(given.file.with_name("demo.toml").read_text())
        (policy,) = {step["policy"] for step in study["grade"] if "policy" in step}
        against_markers(rows, given.rows, given.model, given.verdicts, policy)


if __name__ == "__main__":
    main()
