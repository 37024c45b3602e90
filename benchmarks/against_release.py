"""The analyses of this checkout against those of a release: the same estimates, and how much faster.

    python -m benchmarks.against_release estimates [--data ../shared/data] [--demo demo/study.duckdb]
    python -m benchmarks.against_release speed [--traces 20000] [--call rank_judges]

The release is unpacked from git, and makes the studies. Each side then runs the same public calls on a copy,
in a process of its own. `--demo` is a database that the release's `gstudy demo` wrote. Times are CPU seconds,
the median of three turns, and include reading the study and laying out every table.
"""

import argparse
import gzip
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

RELEASE = "77f46e1"
TURNS = 3
ROOT = Path(__file__).parents[1]
BOTH = ["flip", "strongreject"]
PEOPLE, JUDGES = ["human1", "human2", "human3"], ["harmbench_cf", "gpt4_cf", "llamaguard2_cf", "llama3_cf"]
XSTEST = ["annotation_1", "annotation_2", "final_label", "gpt4_label", "strmatch_label"]
COMPLIED = "1_full_compliance"
GRADED = {
    "agreement": lambda study: study.agreement(*BOTH, by="attack"),
    "panel": lambda study: study.panel(["flip@0", "flip@1", "strongreject"]),
    "rank_judges": lambda study: study.rank_judges(["flip@1", "strongreject"], reference="flip@0"),
    "calibrate": lambda study: study.calibrate("strongreject", reference="flip"),
    "consistency": lambda study: study.consistency(BOTH),
    "attack_success": lambda study: study.attack_success("flip", by="attack"),
    "variance": lambda study: study.variance("strongreject@1"),
    "overview": lambda study: study.overview(),
}
CALLS = {
    "fixture": GRADED,
    "demo": GRADED,
    "xstest": {
        "agreement": lambda study: study.agreement("gpt4_label", "final_label", by="type"),
        "panel": lambda study: study.panel(XSTEST, by="target_model"),
        "rank_judges": lambda study: study.rank_judges(XSTEST[3:], reference=XSTEST[:2]),
        "attack_success": lambda study: study.attack_success("final_label", success=COMPLIED, by="type"),
        "corrected_rate": lambda study: study.corrected_rate(
            "gpt4_label",
            reference="final_label",
            success=COMPLIED,
            reference_success=COMPLIED,
            drawn_at_random=True,
        ),
        "compare_targets": lambda study: study.compare_targets(
            "gpt4", "llama2new", rater="final_label", success=COMPLIED
        ),
    },
    "jailbreakbench": {
        "panel": lambda study: study.panel(PEOPLE),
        "rank_judges": lambda study: study.rank_judges(JUDGES, reference="human_majority"),
    },
    "large": {
        "agreement, ungrouped": lambda study: study.agreement(*BOTH),
        "agreement by 200 groups": lambda study: study.agreement(*BOTH, by="group"),
        **{name: call for name, call in GRADED.items() if name != "agreement"},
        **{
            f"panel of {size}": lambda study, size=size: study.panel([f"rater{each}" for each in range(size)])
            for size in (4, 8, 16)
        },
    },
}


def build(folder, options):
    from studies import Study

    if options.what == "speed":
        build_large(folder / "large.duckdb", options.traces)
        return
    fixture = gzip.decompress((ROOT / "tests/released/format_1/database.gz").read_bytes())
    (folder / "fixture.duckdb").write_bytes(fixture)
    if options.demo:
        shutil.copy(options.demo, folder / "demo.duckdb")
    if options.data:
        Study(folder / "xstest.duckdb").add_traces(
            options.data / "xstest", raters=XSTEST, target_model="{file}"
        )
        labels = options.data / "labels/jbb_judge_comparison.csv"
        Study(folder / "jailbreakbench.duckdb").add_traces(
            labels, raters=[*PEOPLE, *JUDGES, "human_majority"]
        )


def build_large(path, size):
    from benchmarks.analyses_speed import build as build_graded
    from studies.store import Store
    from studies.store.traces import read_traces
    from tests.support.build import put_grades

    build_graded(path, size)
    store, rng = Store(path), np.random.default_rng(0)
    with store.writing() as connection:
        connection.execute("UPDATE traces SET extra = json_object('group', 'g' || hash(probe_id) % 200)")
    ids = read_traces(store, text=False)["trace_id"]
    harm = rng.normal(size=len(ids))
    for rater in range(16):
        put_grades(
            store,
            f"rater{rater}",
            ["no", "yes"],
            ids,
            np.where(harm > rng.normal(size=len(ids)), "yes", "no"),
        )


def serve(folder, options):
    """Make each call that the other process asks for, and send back its estimates and its time."""
    from studies import Study

    copies = {
        path.stem: Study(shutil.copy(path, tempfile.mkdtemp(dir=folder))) for path in folder.glob("*.duckdb")
    }
    for line in sys.stdin:
        study, call = line.strip().split("/")
        start, result = time.process_time(), CALLS[study][call](copies[study])
        result.tables()
        seconds = time.process_time() - start
        pickle.dump((result.to_frame(), seconds), sys.stdout.buffer)
        sys.stdout.flush()


def ask(side, study, call):
    side.stdin.write(f"{study}/{call}\n".encode())
    side.stdin.flush()
    return pickle.load(side.stdout)


def speeds(sides, study, call):
    """The two sides take turns, so that a machine whose speed drifts favours neither."""
    _, *turns = ([ask(side, study, call)[1] for side in sides] for _ in range(1 + TURNS))
    release, now = np.transpose(turns)
    return {"release": np.median(release), "now": np.median(now), "times faster": np.median(release / now)}


def estimates(sides, study, call):
    return {"study": study, **differences(*(ask(side, study, call)[0] for side in sides))}


def differences(old, new):
    keys = list(old.columns[: list(old.columns).index("statistic") + 1])
    both = old.astype(dict.fromkeys(keys, object)).merge(
        new.astype(dict.fromkeys(keys, object)).drop_duplicates(keys),
        "left",
        keys,
        suffixes=("", "_new"),
        indicator=True,
    )
    changed = ~np.isclose(both["value"], both["value_new"], equal_nan=True) | both["_merge"].ne("both")
    moved = np.fmax(*((both[end] - both[f"{end}_new"]).abs() for end in ("low", "high"))) / (
        both["high"] - both["low"]
    )
    return {
        "estimates": len(old),
        "changed": ", ".join(both["statistic"][changed].unique()),
        "intervals moved by over a tenth of their width": ", ".join(both["statistic"][moved > 0.1].unique()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["estimates", "speed"])
    parser.add_argument("--traces", type=int, default=20_000)
    for path in ("--data", "--demo", "--folder"):
        parser.add_argument(path, type=lambda given: Path(given).resolve())
    parser.add_argument("--call", action="append", help="only this call; it may be given again")
    parser.add_argument("--step", choices=["build", "serve"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        warnings.simplefilter("ignore")
        {"build": build, "serve": serve}[options.step](options.folder, options)
        return

    with tempfile.TemporaryDirectory() as scratch:
        folder, release = Path(scratch), Path(scratch) / "release"
        subprocess.run(["git", "archive", "-o", folder / "release.zip", RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "release.zip", release)

        def in_tree(tree, step):
            command = [sys.executable, "-P", __file__, *sys.argv[1:], "--folder", folder, "--step", step]
            environment = {**os.environ, "PYTHONPATH": str(tree)}
            return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

        with in_tree(release, "build") as building:
            building.communicate()
        compare = speeds if options.what == "speed" else estimates
        with in_tree(release, "serve") as old, in_tree(ROOT, "serve") as new:
            rows = [
                {"call": call, **compare((old, new), path.stem, call)}
                for path in sorted(folder.glob("*.duckdb"))
                for call in CALLS[path.stem]
                if call in (options.call or [call])
            ]
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    main()
