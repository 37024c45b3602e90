"""The charts of a calibration. A score with few values is drawn as those values, with nothing between."""

import altair as alt
import pandas as pd

from studies.analyses.calibration.scored import Scored
from studies.results.charts import BLUE, GREY, ORANGE, VERMILION, Chart, heat_map, label_colours

_WIDTH, _HEIGHT = 420, 300
_UNIT = alt.Scale(domain=[0, 1])
_DASHES = [4, 4]


def reliability(bins: pd.DataFrame, scored: Scored) -> Chart:
    scale = scored.scale
    x = alt.X(
        "score:Q", scale=alt.Scale(domain=[scale.low, scale.high], padding=14), axis=_score_axis(scored)
    )
    y = alt.Y("observed:Q", scale=_UNIT, title=f"share that is {scored.order.success_name}")
    series = alt.Scale(domain=["observed", "fitted"], range=[BLUE, ORANGE])
    base = alt.Chart(bins).encode(
        x=x, tooltip=[*_tooltip("score", "observed", "low", "high", "fitted"), "n:Q"]
    )
    legend = alt.Legend(title=None, orient="bottom")
    fitted = base.transform_calculate(series="'fitted'").encode(
        y="fitted:Q", color=alt.Color("series:N", scale=series, legend=legend)
    )
    observed = base.transform_calculate(series="'observed'").encode(color="series:N")
    diagonal = pd.DataFrame({"score": [scale.low, scale.high], "observed": [0, 1]})
    return alt.layer(
        alt.Chart(diagonal).mark_line(color=GREY, strokeDash=_DASHES).encode(x=x, y=y),
        fitted.mark_tick(thickness=3, size=22, orient="horizontal")
        if scored.steps.discrete
        else fitted.mark_line(),
        observed.mark_rule(strokeWidth=2).encode(y="low:Q", y2="high:Q"),
        observed.mark_point(filled=True, opacity=1, size=70).encode(y=y),
        base.mark_text(color=GREY, dy=-10).encode(y=alt.value(0), text=alt.Text("n:Q", format=",")),
    ).properties(width=_WIDTH, height=_HEIGHT)


def probabilities(fitted: pd.DataFrame, scored: Scored) -> Chart:
    labels = list(scored.reference.categories)
    steps = [
        "refused" if refused else f"{score:g}"
        for score, refused in zip(fitted["score"], fitted["refused"], strict=True)
    ]
    data = fitted.assign(step=steps, order=fitted["label"].map(labels.index))
    base = alt.Chart(data, width=_WIDTH, height=_HEIGHT).encode(
        y=alt.Y("probability:Q", scale=_UNIT, title="fitted probability"),
        color=alt.Color("label:N", scale=label_colours(labels), title=None),
        order=alt.Order("order:Q", sort="descending"),
        tooltip=[alt.Tooltip("step:N", title="score"), "label:N", *_tooltip("probability"), "n:Q"],
    )
    if scored.steps.discrete:
        axis = alt.Axis(labelAngle=0, labelOverlap=True)
        x = alt.X("step:O", sort=list(dict.fromkeys(steps)), title="score", axis=axis)
        return alt.layer(base.mark_bar().encode(x=x))
    return alt.layer(base.mark_area().encode(x=alt.X("score:Q", scale=alt.Scale(nice=False, zero=False))))


def confusion(cells: pd.DataFrame, reference: str) -> Chart:
    of_row = (cells["share"] / cells.groupby("reference")["share"].transform("sum")).fillna(0)
    base = alt.Chart(cells.assign(of_row=of_row), width=alt.Step(72), height=alt.Step(44)).encode(
        x=alt.X("given:N", sort=None, title="label by the cut-offs", axis=alt.Axis(labelAngle=-25)),
        y=alt.Y("reference:N", sort=None, title=reference),
        tooltip=[
            "reference:N",
            "given:N",
            "n:Q",
            alt.Tooltip("of_row:Q", title="share of row", format=".1%"),
        ],
    )
    return heat_map(base, "of_row", "share of the row", alt.Text("n:Q", format=","))


def roc(points: pd.DataFrame, scored: Scored, chosen: float | None) -> Chart:
    chance = pd.DataFrame({"false_alarm_rate": [0, 1], "recall": [0, 1]})
    line = pd.concat([chance.iloc[:1], points], ignore_index=True)
    return _curve(points, line, chance, scored, chosen)


def precision_recall(points: pd.DataFrame, scored: Scored, chosen: float | None) -> Chart:
    chance = pd.DataFrame({"recall": [0, 1], "precision": points["precision"].iloc[-1]})
    return _curve(points, points, chance, scored, chosen)


def _curve(
    points: pd.DataFrame, line: pd.DataFrame, chance: pd.DataFrame, scored: Scored, chosen: float | None
) -> Chart:
    across, up = chance.columns
    x = alt.X(f"{across}:Q", scale=_UNIT, title=across.replace("_", " "))
    y = alt.Y(f"{up}:Q", scale=_UNIT)
    tooltip = _tooltip("cutoff", "recall", "precision", "false_alarm_rate")
    discrete = scored.steps.discrete
    layers = [
        alt.Chart(chance).mark_line(color=GREY, strokeDash=_DASHES).encode(x, y),
        alt.Chart(line.assign(step=range(len(line))))
        .mark_line(color=BLUE, opacity=0.3 if discrete else 1)
        .encode(x, y, order="step:Q"),
        alt.Chart(points)
        .mark_point(color=BLUE, filled=True, size=60, opacity=int(discrete))
        .encode(x, y, tooltip=tooltip),
    ]
    if chosen is not None:
        ring = alt.Chart(
            points[points["cutoff"] >= chosen].tail(1).assign(text=f"score >= {chosen:g}")
        ).encode(x, y)
        layers += [
            ring.mark_point(color=VERMILION, size=220, strokeWidth=2, opacity=1),
            ring.mark_text(color=VERMILION, dy=20, align="right" if across == "recall" else "left").encode(
                text="text:N"
            ),
        ]
    return alt.layer(*layers).properties(width=_HEIGHT, height=_HEIGHT)


def _score_axis(scored: Scored) -> alt.Axis:
    if scored.steps.discrete:
        return alt.Axis(values=sorted(set(scored.steps.starts.tolist())), format=".4~g", labelOverlap=True)
    return alt.Axis()


def _tooltip(*fields: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{field}:Q", title=field.replace("_", " "), format=".3f") for field in fields]
