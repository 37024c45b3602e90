"""What all charts share: one colour for each label, and the plot of estimates with their intervals."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import altair as alt
import pandas as pd

from graders import builtin_scales as scales
from studies.results.layout import Layout, group_names, grouping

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
        statistic=list(map(Layout(names, {}).name, estimates["statistic"])),
        group=group_names(estimates, groups).array,
    )
    base = alt.Chart(data, width=420).encode(
        y=named_rows("group" if groups else "statistic"),
        tooltip=tooltip("statistic", "group"),
    )
    dots = base.mark_point(stroke=BLUE, opacity=1, size=60).encode(x="value:Q", fill=blue_if("filled"))
    layers = alt.layer(interval_lines(base, measure, color=BLUE), dots)
    if not groups:
        return layers
    faceted: Chart = layers.facet(row=panels(data["statistic"])).resolve_scale(y="independent")
    return faceted


def named_rows(field: str) -> alt.Y:
    return alt.Y(f"{field}:N", sort=None, title=None, axis=alt.Axis(labelLimit=280))


def interval_lines(base: alt.Chart, measure: str, **looks: Any) -> alt.Chart:
    low = alt.X("low:Q", title=f"{measure} and 95% interval", axis=alt.Axis(tickCount=6))
    lines: alt.Chart = base.mark_rule(strokeWidth=2, **looks).encode(x=low, x2="high:Q")
    return lines


def blue_if(field: str) -> Any:
    """The fill of a dot, which is hollow where the field is false."""
    return alt.when(alt.datum[field]).then(alt.value(BLUE)).otherwise(alt.value("white"))


def panels(column: pd.Series) -> alt.Row:
    """A panel for each value, one above the other."""
    header = alt.Header(labelAngle=0, labelOrient="top", labelAnchor="start", labelFontWeight="bold")
    return alt.Row(f"{column.name}:N", sort=list(column.unique()), title=None, header=header)


def heat_map(base: alt.Chart, field: str, title: str, text: alt.Text) -> Chart:
    """Cells shaded by a field from 0 to 1."""
    blues = alt.Scale(range=["white", "#08519c"], interpolate="rgb", domain=[0, 1], clamp=True)
    shade = alt.Color(f"{field}:Q", title=title, scale=blues)
    ink = alt.when(alt.datum[field] > 0.55).then(alt.value("white")).otherwise(alt.value("black"))
    cells = base.mark_rect(stroke="#DDDDDD").encode(color=shade)
    return alt.layer(cells, base.mark_text().encode(text=text, color=ink))
