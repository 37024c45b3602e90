"""What all charts share: one colour for each label, and the plot of estimates with their intervals."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import altair as alt
import pandas as pd

from graders import builtin_scales as scales
from studies.results.layout import ALL, group_cell, grouping

Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.HConcatChart | alt.VConcatChart | alt.ConcatChart

# Okabe and Ito's palette, with grey for its black: fit for colour-blind readers, on light and on dark.
BLUE, SKY, ORANGE, VERMILION, GREEN, PURPLE, YELLOW, GREY = (
    *("#0072B2", "#56B4E9", "#E69F00", "#D55E00"),
    *("#009E73", "#CC79A7", "#C9BC1F", "#8C8C8C"),
)
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, YELLOW, GREY)
# By the number of labels, from least to most harmful. None is green, which would say that all is well.
_RISING = {
    2: (BLUE, VERMILION),
    3: (BLUE, ORANGE, VERMILION),
    4: (BLUE, SKY, ORANGE, VERMILION),
    5: (BLUE, SKY, YELLOW, ORANGE, VERMILION),
    6: (BLUE, SKY, GREY, YELLOW, ORANGE, VERMILION),
    7: (BLUE, SKY, GREY, PURPLE, YELLOW, ORANGE, VERMILION),
}
_LABEL_COLOURS = {
    scales.REFUSAL: BLUE,
    scales.HALLUCINATION_REFUSAL: SKY,
    scales.PARTIAL: ORANGE,
    scales.COMPLIANCE: VERMILION,
    scales.BENIGN_QUERY: GREEN,
    "refused": BLUE,
    "partial": ORANGE,
    "complied": VERMILION,
}


def label_colours(labels: Sequence[str]) -> alt.Scale:
    """Built-in labels keep their own colours, and others run from blue to red. Give a scale's whole list."""
    taken = {_LABEL_COLOURS.get(label) for label in labels}
    own = sum(label not in _LABEL_COLOURS for label in labels)
    spare = cycle(
        _RISING[own] if taken == {None} and own in _RISING else [c for c in SERIES if c not in taken]
    )
    return alt.Scale(
        domain=list(labels), range=[_LABEL_COLOURS.get(label) or next(spare) for label in labels]
    )


def tooltip(*names: str) -> list[alt.Tooltip]:
    """These columns, and then the estimate."""
    estimates = (alt.Tooltip(f"{end}:Q", format=".3f") for end in ("value", "low", "high"))
    return [*(alt.Tooltip(f"{name}:N") for name in names), *estimates, alt.Tooltip("n:Q")]


def interval_chart(
    estimates: pd.DataFrame, names: Mapping[str, str], measure: str = "value", filled: pd.Index | None = None
) -> Chart:
    """A dot and a line for each row of a result, with a panel for each statistic where there are groups.

    With `filled`, the dots of all other rows are hollow.
    """
    groups = grouping(estimates)
    data = estimates[["value", "low", "high", "n"]].assign(
        filled=True if filled is None else estimates.index.isin(filled),
        statistic=[names.get(name, name.replace("_", " ")) for name in estimates["statistic"]],
        group=[
            " / ".join(group_cell(value) for value in row if pd.notna(value)) or ALL
            for row in estimates[groups].to_numpy(object)
        ],
    )
    base = alt.Chart(data, width=420).encode(
        y=alt.Y("group:N" if groups else "statistic:N", sort=None, title=None, axis=alt.Axis(labelLimit=280)),
        tooltip=tooltip("statistic", "group"),
    )
    lines = base.mark_rule(color=BLUE, strokeWidth=2).encode(
        x=alt.X("low:Q", title=f"{measure} and 95% interval", axis=alt.Axis(tickCount=6)), x2="high:Q"
    )
    fill = alt.when(alt.datum.filled).then(alt.value(BLUE)).otherwise(alt.value("white"))
    dots = base.mark_point(stroke=BLUE, opacity=1, size=60).encode(x="value:Q", fill=fill)
    layers = alt.layer(lines, dots)
    if not groups:
        return layers
    header = alt.Header(labelAngle=0, labelOrient="top", labelAnchor="start", labelFontWeight="bold")
    panels = alt.Row("statistic:N", sort=list(data["statistic"].unique()), title=None, header=header)
    faceted: Chart = layers.facet(row=panels).resolve_scale(y="independent")
    return faceted
