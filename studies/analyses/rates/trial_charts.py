"""Curves and heat maps of success against the number of trials."""

import altair as alt
import pandas as pd

from studies.results.charts import SERIES, VERMILION, Chart, tooltip
from studies.results.tables import interval

_RATE = alt.Scale(domain=[0, 1])
_PANEL_HEADER = alt.Header(labelFontWeight="bold", labelFontSize=11)


def curves(estimates: pd.DataFrame, line: "pd.Series[str]", panel: "pd.Series[str]") -> Chart:
    """Rows of all_of_k, with their intervals, and of any_of_k, against k. `line.name` heads the legend."""
    rule = estimates["statistic"].map({"all_of_k": "all of k", "any_of_k": "any of k"})
    data = estimates[["k", "value", "low", "high", "n"]].assign(line=line, panel=panel, rule=rule)
    data = data.dropna(subset=["rule"])
    colours = alt.Scale(domain=list(data["line"].unique()), range=list(SERIES))
    base = alt.Chart(data, width=420 if panel.nunique() == 1 else 240, height=240).encode(
        x=alt.X(
            "k:Q",
            title="trials, k",
            axis=alt.Axis(values=sorted(data["k"].unique().tolist()), format="d"),
            scale=alt.Scale(zero=False, nice=False, padding=8),
        ),
        color=alt.Color(
            "line:N", scale=colours, title=str(line.name), legend=alt.Legend(labelLimit=280, symbolOpacity=1)
        ),
    )
    rate = alt.Y("value:Q", scale=_RATE, title="share of probes")
    layers = alt.layer(
        base.transform_filter(alt.datum.rule == "all of k")
        .mark_area(opacity=0.12)
        .encode(y=alt.Y("low:Q", scale=_RATE, title="share of probes"), y2="high:Q"),
        base.mark_line().encode(y=rate, strokeDash=alt.StrokeDash("rule:N", title=None)),
        base.mark_point(filled=True, opacity=1).encode(y=rate, tooltip=tooltip("line", "rule", "k")),
    )
    return _panels(layers, data)


def heat_map(
    estimates: pd.DataFrame, x: "pd.Series[str]", y: "pd.Series[str]", panel: "pd.Series[str] | str" = ""
) -> Chart:
    """A rate in each cell. The names of `x` and `y` are the titles of the axes."""
    data = estimates[["value", "low", "high", "n"]].assign(x=x, y=y, panel=panel)
    ends = zip(data["low"], data["high"], strict=True)
    data["text"] = ["none" if pd.isna(value) else f"{value:.2f}" for value in data["value"]]
    data["interval"] = [interval(*pair) for pair in ends]
    data["shade"] = data["value"].fillna(0)
    base = alt.Chart(data, width=alt.Step(58), height=alt.Step(36)).encode(
        x=alt.X("x:N", title=str(x.name), sort=data["x"].unique().tolist(), axis=alt.Axis(labelAngle=0)),
        y=alt.Y("y:N", title=str(y.name), sort=data["y"].unique().tolist()),
        tooltip=[alt.Tooltip("text:N", title="rate"), alt.Tooltip("interval:N", title="95% interval"), "n:Q"],
    )
    shades = alt.Scale(domain=[0, 1], range=["#FFF6EE", VERMILION], interpolate="rgb")
    cells = base.mark_rect(stroke="white").encode(color=alt.Color("shade:Q", scale=shades, title="rate"))
    return _panels(alt.layer(cells, base.mark_text(color="black").encode(text="text:N")), data)


def _panels(layers: Chart, data: pd.DataFrame) -> Chart:
    panels = data["panel"].unique().tolist()
    if len(panels) == 1:
        return layers
    return layers.facet(facet=alt.Facet("panel:N", sort=panels, title=None, header=_PANEL_HEADER), columns=3)
