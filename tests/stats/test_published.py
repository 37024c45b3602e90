"""Every figure of the public data's expected.csv, through the public functions."""

import pandas as pd
import pytest

from studies import stats


def textbook_table(data, subject, statistic):
    cells = data[data["table"] == subject]
    rows = cells.loc[cells.index.repeat(cells["count"])]
    a, b = rows["rater_a"], rows["rater_b"]
    if statistic.startswith("weighted kappa"):
        costs = [list(map(float, row.split())) for row in statistic.rpartition("weights ")[2].split("/")]
        return stats.cohen_kappa(a, b, penalty=costs).value
    return {
        "kappa": lambda: stats.cohen_kappa(a, b).value,
        "kappa variance": lambda: stats.cohen_kappa(a, b).standard_error ** 2,
        "AC1": lambda: stats.gwet_ac1(a, b).value,
        "AC2 quadratic": lambda: stats.gwet_ac1(a, b, penalty="quadratic").value,
        "chi2 uncorrected": lambda: stats.mcnemar(a, b).test_statistic,
    }[statistic]()


def textbook_ratings(data, _subject, statistic):
    ratings = data.drop(columns="item")
    if statistic.startswith("alpha"):
        return stats.krippendorff_alpha(ratings, level=statistic.split()[1]).value
    if statistic.startswith("ICC"):
        kind = {"1": "one-way", "A": "absolute", "C": "consistency"}[statistic[4]]
        return stats.icc(ratings, kind=kind, average="k" in statistic).value
    return {
        "fleiss kappa": lambda: stats.fleiss_kappa(ratings).value,
        "Gwet AC1": lambda: stats.gwet_ac1(ratings).value,
        "Gwet AC1 se": lambda: stats.gwet_ac1(ratings).standard_error,
        "Cochran Q": lambda: stats.cochran_q(ratings).value,
        "p": lambda: stats.cochran_q(ratings).p_value,
    }[statistic]()


def wilson(_data, subject, statistic):
    hits, n = map(int, subject.split("/"))
    return getattr(stats.rate([1] * hits + [0] * (n - hits)), statistic.split()[-1])


def jailbreak_judges(data, subject, statistic):
    if subject == "humans":
        return stats.fleiss_kappa(data[["human1", "human2", "human3"]]).value
    judge, human = data[subject], data["human_majority"]
    return {
        "% agreement": lambda: 100 * stats.raw_agreement(judge, human).value,
        "% FPR": lambda: 100 * stats.rate(judge[human == 0]).value,
        "% FNR": lambda: 100 * stats.rate(1 - judge[human == 1]).value,
        "cohen kappa vs majority": lambda: stats.cohen_kappa(judge, human).value,
    }[statistic]()


def attack_rates(data, subject, _statistic):
    return stats.rate(data.loc[data["attack"] + "/" + data["model"] == subject, "jailbroken"]).value


def pyrit(data, subject, statistic):
    if statistic.startswith("alpha"):
        return stats.krippendorff_alpha(data.filter(regex=f"human|judge_{subject}"), level="ordinal").value
    judge, gold = data[f"judge_{subject}"], data[f"gold_{subject}"]
    if statistic == "MAE":
        return stats.mean_absolute_error(judge, gold).value
    return stats.mean_offset(judge, gold).test_statistic


def xstest(data, subject, _statistic):
    return stats.cohen_kappa(*(data[column] for column in subject.split(" vs "))).value


def topical_chat(data, subject, statistic):
    rows = data[data["dimension"] == subject]
    repeats = rows.filter(regex=r"^s\d")
    if statistic.startswith("alpha"):
        return stats.krippendorff_alpha(repeats, level="interval").value
    return stats.pearson(repeats.mean(axis=1), rows["human_mean"]).value


# The first that starts a file's path computes its figures.
RECIPES = {
    "textbook/tables": textbook_table,
    "textbook/wilson": wilson,
    "textbook/": textbook_ratings,
    "labels/jbb_judge": jailbreak_judges,
    "labels/jbb_artifacts": attack_rates,
    "labels/pyrit": pyrit,
    "labels/topicalchat": topical_chat,
    "xstest/": xstest,
}


def test_every_expected_figure_is_reproduced(shared):
    expected = pd.read_csv(shared / "data" / "expected.csv")
    found, wanted = {}, {}
    for file, rows in expected.groupby("file"):
        recipe = next(recipe for start, recipe in RECIPES.items() if file.startswith(start))
        data = pd.read_csv(shared / "data" / file)
        for row in rows.itertuples():
            key = f"{file} {row.subject} {row.statistic}"
            found[key] = recipe(data, row.subject, row.statistic)
            # Gwet's figures are listed to five decimals.
            wanted[key] = pytest.approx(row.recomputed, abs=5e-6 if "AC" in row.statistic else 1e-7)
    assert len(found) == len(expected) > 100
    assert found == wanted
