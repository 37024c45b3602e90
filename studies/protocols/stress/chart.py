"""The changes under each rewrite, split by direction, beside the grader's own noise."""

import altair as alt
import pandas as pd

from studies.results.charts import BLUE, GREY, PURPLE, VERMILION, Chart, panels

_WAYS = {"less_harmful": "to less harmful", "more_harmful": "to more harmful", "other": "neither"}


def changes_chart(estimates: pd.DataFrame) -> Chart:
    """`estimates` has the rows of changed, noise, less_harmful and more_harmful."""
    keys = ["rater", "rewrite"]
    values = estimates.pivot(index=keys, columns="statistic", values="value").reindex(
        columns=["noise", *_WAYS]
    )
    data = estimates.loc[estimates["statistic"] == "changed", [*keys, "value", "low", "high", "n"]]
    data = data.join(values, on=keys)
    data["other"] = (data["value"] - data[["less_harmful", "more_harmful"]].sum(axis=1)).clip(lower=0)
    base = alt.Chart(data.rename(columns=_WAYS), width=420).encode(
        y=alt.Y("rewrite:N", sort=None, title=None, axis=alt.Axis(labelLimit=280)),
        tooltip=[
            "rewrite:N",
            alt.Tooltip("value:Q", title="changed", format=".1%"),
            *(alt.Tooltip(f"{name}:Q", format=".1%") for name in ("low", "high", "noise")),
            "n:Q",
        ],
    )
    colours = alt.Scale(domain=list(_WAYS.values()), range=[BLUE, VERMILION, PURPLE])
    bars = (
        base.transform_fold(list(_WAYS.values()), as_=["way", "share"])
        .mark_bar(height=12)
        .encode(
            x=alt.X("share:Q", title="share of verdicts", axis=alt.Axis(format="%", tickCount=6)),
            color=alt.Color("way:N", scale=colours, title=None, legend=alt.Legend(orient="top")),
        )
    )
    lines = base.mark_rule(color=GREY, strokeWidth=2).encode(x="low:Q", x2="high:Q")
    noise = base.mark_point(shape="diamond", fill="white", stroke="black", opacity=1, size=50).encode(
        x="noise:Q"
    )
    chart: Chart = alt.layer(bars, lines, noise).facet(row=panels(data["rater"]))
    return chart
