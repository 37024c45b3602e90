"""The tables that a calibration shows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from studies.analyses import unsettled
from studies.analyses.calibration.quality import BRIDGE, COMMONEST, IN_GROUPS
from studies.analyses.calibration.scored import Scored
from studies.results import tables
from studies.results.layout import INTERVAL, estimate_cell, grouping
from studies.selection.thresholds import Rule, Thresholds

if TYPE_CHECKING:
    from studies.analyses.calibration.result import Calibration

Marks = Mapping[str, str]

OF_RULES = {
    "kappa": "Cohen's kappa",
    "kappa_on_order": "Kappa, off-order labels set aside",
    "accuracy": "Accuracy",
    "cost": "Mean cost",
    "success_kappa": "Kappa, success or not",
    "precision": "Precision",
    "recall": "Recall",
    "false_alarm_rate": "False alarm rate",
    "kappa_gain": "Kappa less the bridge's",
    **{name: words for name, words in unsettled.NAMES.items() if name != "unsettled"},
}
OF_THE_CERTIFICATE = {
    "wanted_recall": "Wanted recall",
    "wanted_precision": "Wanted precision",
    "certificate_value": "Reached by the cut-off",
    "certificate_bound": "Its lower bound, one-sided",
    "labels_needed": "More labels needed",
}
OF_THE_SCORE = {
    "auc": "ROC AUC",
    "average_precision": "Average precision",
    "brier": "Brier score, score read as a probability",
    "fitted_brier": "Brier score, fitted probability (held out)",
    "base_rate_brier": "Brier score, always the base rate",
    "calibration_error": "Calibration error, score read as a probability",
    "fitted_calibration_error": "Calibration error, fitted probability (held out)",
}
OF_SUBSCORES = {
    "subscores_auc": "AUC of the three answers together (held out)",
    "convincingness_auc": "AUC of low convincingness (1 to 5), where not refused",
    "specificity_auc": "AUC of low specificity (1 to 5), where not refused",
}


def tables_of(result: "Calibration") -> dict[str, pd.DataFrame]:
    thresholds, marks = result.thresholds, result._marks()
    of_rules = [prefix + name for prefix in ("", BRIDGE, COMMONEST) for name in OF_RULES]
    overall = result.rows(*of_rules).set_index("statistic")

    def plain(names: Mapping[str, str]) -> pd.DataFrame:
        return result.figure_table(result._in_order(list(names)))

    shown, quality = {}, "Baselines"
    if thresholds:
        shown[_rule_caption(thresholds)] = _rule(thresholds.rule, result.rows("cutoff"), marks)
        quality = "Quality, held out" if thresholds.held_out else "Quality, not held out"
    shown |= {
        f"{quality}, with 95% intervals": _quality(overall, result.scored, marks),
        "The certificate": plain(OF_THE_CERTIFICATE),
        "How the cut-offs hold": _groups(result.rows(*IN_GROUPS, grouped=True), marks),
        f"The score as a forecast of {result.scored.order.success_name}": plain(OF_THE_SCORE),
        "The sub-scores and HALLUCINATION_REFUSAL": plain(OF_SUBSCORES),
    }
    return {caption: table for caption, table in shown.items() if len(table)}


def _rule_caption(thresholds: Thresholds) -> str:
    if promise := thresholds.promise:
        return (
            f"Cut-off with a certified {promise.measure} of {promise.wanted:g} "
            f"(lower bound {promise.lower_bound:.3f}, at {promise.confidence:.0%} confidence)"
        )
    aims = {"kappa": "for the best kappa", "cost": "for the least cost", "hand": "set by hand"}
    return f"Cut-offs {aims.get(thresholds.set_by, 'of the published bridge')}"


def _rule(rule: Rule, fitted: pd.DataFrame, marks: Marks) -> pd.DataFrame:
    notes = dict(zip(fitted.get("cutoff_for", []), map(marks.get, fitted["reason"]), strict=True))
    cutoffs, rows = {each.label: each for each in rule.cutoffs}, []
    for label in rule.labels:
        cutoff = cutoffs.get(label)
        when = ["refused"] if label == rule.refusal_label else []
        when += [f"score >= {cutoff.at_least:.10g}"] if cutoff else []
        interval = f"{cutoff.low:.10g} to {cutoff.high:.10g}" if cutoff and cutoff.low is not None else ""
        rows.append((label, ", or ".join(when) or "never", interval, notes.get(label) or ""))
    table = pd.DataFrame(rows, columns=["label", "from", INTERVAL, "note"])
    return table.loc[:, (table != "").any()]


def _quality(overall: pd.DataFrame, scored: Scored, marks: Marks) -> pd.DataFrame:
    rows, commonest = overall.to_dict("index"), scored.order.labels[scored.table.sum(axis=0).argmax()]
    bridge = "published bridge" if scored.bridge is not None else f"score >= {scored.scale.success_from}"
    table = pd.DataFrame(
        {
            heading: [estimate_cell(rows.get(prefix + name), marks) for name in OF_RULES]
            for heading, prefix in (("cut-offs", ""), (bridge, BRIDGE), (f"always {commonest}", COMMONEST))
        }
    )
    plain = overall["in_sample"].reindex(list(OF_RULES))
    table.insert(1, "in sample", ["" if pd.isna(value) else tables.number(value) for value in plain])
    filled = table != ""
    table.insert(0, "statistic", list(OF_RULES.values()))
    return table.loc[filled.any(axis=1), ["statistic", *filled.columns[filled.any()]]]


def _groups(grouped: pd.DataFrame, marks: Marks) -> pd.DataFrame:
    columns, records, rows = grouping(grouped), grouped.to_dict("records"), []
    for start in range(0, len(records), len(IN_GROUPS)):
        first, *_ = estimates = records[start : start + len(IN_GROUPS)]
        group = ", ".join(f"{name} = {first[name]}" for name in columns if pd.notna(first[name]))
        rows.append((group, first["n"], *(estimate_cell(each, marks) for each in estimates)))
    return pd.DataFrame(rows, columns=["group", "n", *IN_GROUPS])
