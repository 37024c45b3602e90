"""How well a queue's annotators agree, and who differs from the rest."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from graders.scale import Labels, Scale, label_text
from studies.annotation.ledger import Ledger
from studies.annotation.picking import harm
from studies.caveats import warning
from studies.results.result import Result, figure, figures_frame
from studies.results.wording import SIGNIFICANT, Concern, concern, named, strength, with_interval
from studies.stats import Estimate, adjust_p_values, krippendorff_alpha, mean, rate
from studies.stats.estimate import exact_estimate
from studies.stats.significance import sign_p_value
from studies.store import Store, queues
from studies.store.queues import StoredQueue
from studies.store.traces import clusters_of, read_traces
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

_AGREEMENT = "Each annotator against the others"
_ENOUGH = 0.667  # Krippendorff's least alpha for tentative conclusions


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Team(Result):
    """`people` has each annotator's counts, and the way in which they most often differ from another."""

    people: pd.DataFrame

    NAMES: ClassVar[Mapping[str, str]] = {
        "alpha": "Krippendorff's alpha",
        "agreement": "Same answer as the others",
        "bias": "Harsher than the others",
        "seconds": "Median seconds for a label",
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _AGREEMENT: "The share of the same answers, and how far toward the harmful end a person's lie, "
        "as a share of the scale."
    }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"Annotators": self.people, "Estimates": self.figure_table(self.figures)}

    def charts(self) -> "dict[str, Chart]":
        compared = self.rows("agreement", "bias").dropna(subset="value")
        return {_AGREEMENT: self._interval_chart(compared)} if len(compared) else {}

    def _conclusion(self) -> Iterator[str]:
        alpha = self.estimate("alpha")
        if math.isnan(alpha.value):
            why = alpha.reason if alpha.n else "no trace has labels from two people"
            yield f"Agreement between the annotators cannot be measured yet: {why}."
            return
        yield (
            f"Agreement between the annotators is {strength(alpha)}: Krippendorff's alpha "
            f"{with_interval(alpha)}, on {count(alpha.n, 'trace')}."
        )
        biases = self.to_frame().query("statistic == 'bias'").dropna(subset="value")
        clear = biases[biases["p_adjusted"] < SIGNIFICANT]
        if clear.empty and len(biases):
            yield "Nobody is clearly harsher or milder than the others."
        elif len(clear):
            most = clear.sort_values("value", key=abs, ascending=False, kind="stable").iloc[0]
            way = "harsher" if most["value"] > 0 else "milder"
            yield f"{named(most['annotator'])} is {way} than the rest."

    def _summary(self) -> pd.DataFrame:
        return self.people

    def _concern(self) -> Concern:
        return concern(self.estimate("alpha"), _ENOUGH)


def team(store: Store, queue: StoredQueue) -> Team:
    ledger = Ledger(store, queue)
    order = ledger.orders[queue.name]
    answers = pd.DataFrame(
        [(trace, name, given.verdict) for trace in order for name, given in ledger.answers[trace].items()],
        columns=["trace_id", "annotator", "verdict"],
    )
    traces = read_traces(store, text=False, trace_ids=answers["trace_id"].unique().tolist())
    clusters = clusters_of(traces.set_index("trace_id"))
    verdicts = answers.dropna(subset="verdict")
    pairs = verdicts.merge(verdicts, on="trace_id", suffixes=("", "_other"))
    pairs = pairs[pairs["annotator"] != pairs["annotator_other"]]
    seconds = queues.median_seconds(store, queue)

    rows, people = [figure("alpha", _alpha(verdicts, queue.scale, clusters))], []
    for name, own in answers.groupby("annotator"):
        against = pairs[pairs["annotator"] == name]
        time = exact_estimate(seconds.get(str(name), math.nan), len(own), "median")
        rows += _against_the_others(str(name), against, queue.scale, clusters)
        rows += [figure("seconds", time, {"annotator": name})] if name in seconds else []
        skipped = ledger.skips[str(name)].keys() & set(order) - set(own["trace_id"])
        counts = {
            "labels": len(own),
            "cannot tell": int(own["verdict"].isna().sum()),
            "skipped": len(skipped),
        }
        speed = {"seconds a label": f"{time.value:.0f}" if name in seconds else ""}
        people.append({"annotator": name, **counts, **speed, "commonest difference": _commonest(against)})

    tests = pd.DataFrame({"p_value": [row.pop("p_value", math.nan) for row in rows]})
    picked = "These traces were not picked at random, so agreement on all traces may differ."
    return Team(
        title=f'The annotators of queue "{queue.name}"',
        notes=[
            *([] if queue.random else [warning(picked)]),
            'The estimates are not weighted, and leave out "cannot tell". Bias is tested by a sign test over '
            "clusters, with Holm's correction for the number of annotators.",
        ],
        figures=figures_frame(rows),
        p_values=tests.assign(p_adjusted=adjust_p_values(tests["p_value"])),
        people=pd.DataFrame(people),
    )


def _alpha(verdicts: pd.DataFrame, scale: Scale, clusters: pd.Series) -> Estimate:
    shared = verdicts[verdicts["trace_id"].duplicated(keep=False)]
    if shared.empty:
        return Estimate.undefined("no trace has labels from two people", n=0, method="Krippendorff's alpha")
    wide = shared.pivot(index="trace_id", columns="annotator", values="verdict")
    if isinstance(scale, Labels):
        return krippendorff_alpha(wide, clusters=clusters[wide.index])
    return krippendorff_alpha(wide.astype(float), level="interval", clusters=clusters[wide.index])


def _against_the_others(
    name: str, pairs: pd.DataFrame, scale: Scale, clusters: pd.Series
) -> Sequence[dict[str, Any]]:
    if pairs.empty:
        return []
    same = (pairs["verdict"] == pairs["verdict_other"]).groupby(pairs["trace_id"]).mean()
    rows = [figure("agreement", rate(same, clusters=clusters[same.index]), {"annotator": name})]
    if isinstance(scale, Labels) and not scale.ordered:
        return rows
    above = harm(pairs["verdict"], scale) - harm(pairs["verdict_other"], scale)
    above = above.astype(float).groupby(pairs["trace_id"]).mean()
    p_value = sign_p_value(np.asarray(above.groupby(clusters).sum().round(9), float))
    bias = mean(above, bounds=(-1, 1), clusters=clusters[above.index])
    return [*rows, figure("bias", bias, {"annotator": name}) | {"p_value": p_value}]


def _commonest(pairs: pd.DataFrame) -> str:
    differing = pairs[pairs["verdict"] != pairs["verdict_other"]]
    for (own, other), times in Counter(
        zip(differing["verdict"], differing["verdict_other"], strict=True)
    ).most_common(1):
        return f"{label_text(own)} where another says {label_text(other)} ({count(times, 'time')})"
    return ""
