"""Charts of agreement. Each draws counts, not rows, so its size does not grow with the study."""

import altair as alt
import pandas as pd

from graders.scale import Scale, Scores
from studies.analyses.agreement.coarsening import coarsened
from studies.results.charts import BLUE, GREY, Chart, heat_map, label_colours

_CELL = alt.Step(58)


def confusion(counts: pd.DataFrame, shares: pd.DataFrame) -> Chart:
    cells = pd.DataFrame({"traces": counts.stack(), "share": shares.div(shares.sum(axis=1), axis=0).stack()})
    cells = cells.fillna(0).rename_axis(["label_a", "label_b"]).reset_index()
    base = alt.Chart(cells, width=_CELL, height=_CELL).encode(
        x=alt.X("label_b:N", sort=list(counts.columns), title=str(counts.columns.name), axis=_slanted()),
        y=alt.Y(
            "label_a:N", sort=list(counts.index), title=str(counts.index.name), axis=alt.Axis(labelLimit=220)
        ),
        tooltip=["label_a:N", "label_b:N", "traces:Q", alt.Tooltip("share:Q", format=".1%")],
    )
    return heat_map(base, "share", "share of the row", alt.Text("traces:Q", format=","))


def matrix(values: pd.DataFrame, name: str) -> Chart:
    """Each pair of raters."""
    cells = values.rename_axis(index="rater", columns="versus").stack().dropna().rename("value").reset_index()  # type: ignore[call-overload]
    base = alt.Chart(cells, width=_CELL, height=_CELL).encode(
        x=alt.X("versus:N", sort=list(values.columns), title=None, axis=_slanted()),
        y=alt.Y("rater:N", sort=list(values.index), title=None),
        tooltip=["rater:N", "versus:N", alt.Tooltip("value:Q", format=".3f")],
    )
    return heat_map(base, "value", name, alt.Text("value:Q", format=".2f"))


def spread(scored: pd.DataFrame, raters: tuple[str, str], scales: tuple[Scale, Scale]) -> Chart:
    scorer = 0 if isinstance(scales[0], Scores) else 1
    labels = list(scored["label"].cat.categories)
    scored = scored.assign(label=scored["label"].astype(str), total=scored["score"] * scored["weight"])
    totals = scored.groupby("label")[["total", "weight"]].sum()
    points = (
        scored.assign(score=coarsened(scored["score"]))
        .groupby(["label", "score"], as_index=False)
        .agg(traces=("weight", "size"), share=("weight", "sum"))
    )
    points["share"] /= points.groupby("label")["share"].transform("sum")
    y = alt.Y("label:N", sort=labels, title=raters[1 - scorer], axis=alt.Axis(labelLimit=220))
    x = alt.X("score:Q", title=raters[scorer], scale=_range(scales[scorer]))
    circles = alt.Chart(points, width=420, height=alt.Step(46)).mark_circle(opacity=0.8)
    means = alt.Chart((totals["total"] / totals["weight"]).rename("score").reset_index())
    return alt.layer(
        circles.encode(
            x=x,
            y=y,
            size=alt.Size("share:Q", scale=alt.Scale(domain=[0, 1], range=[0, 1300]), legend=None),
            color=alt.Color("label:N", scale=label_colours(labels), legend=None),
            tooltip=["label:N", "score:Q", "traces:Q", alt.Tooltip("share:Q", format=".1%")],
        ),
        means.mark_tick(color=GREY, thickness=3, size=40).encode(x=x, y=y),
    )


def scatter(pairs: pd.DataFrame, raters: tuple[str, str], scales: tuple[Scale, Scale]) -> Chart:
    points = pairs[["a", "b"]].apply(coarsened).value_counts().rename("traces").reset_index()
    ends = {
        side: [scale.low, scale.high]
        for side, scale in zip("ab", scales, strict=True)
        if isinstance(scale, Scores)
    }
    x, y = (
        alt.X("a:Q", title=raters[0], scale=_range(scales[0])),
        alt.Y("b:Q", title=raters[1], scale=_range(scales[1])),
    )
    circles = alt.Chart(points, width=340, height=340).mark_circle(color=BLUE, opacity=0.65)
    diagonal = alt.Chart(pd.DataFrame(ends)).mark_line(color=GREY, strokeDash=[4, 4])
    size = alt.Size("traces:Q", scale=alt.Scale(range=[0, 500]), legend=alt.Legend(tickMinStep=1))
    return alt.layer(
        circles.encode(x=x, y=y, size=size, tooltip=["a:Q", "b:Q", "traces:Q"]), diagonal.encode(x=x, y=y)
    )


def _slanted() -> alt.Axis:
    return alt.Axis(labelAngle=-35, labelLimit=220)


def _range(scale: Scale) -> alt.Scale:
    domain = [scale.low, scale.high] if isinstance(scale, Scores) else alt.Undefined
    return alt.Scale(domain=domain, padding=22, nice=False)
